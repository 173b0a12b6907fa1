load("//bazel:units.bzl", "cc_binary", "cc_test")

# The sanitizers' builds share the program's C++ runtime, and need a recent kernel.
TAGS = ["no-sanitizer"]

BINARIES = [
    "//dapl/dat1:libdat.so.1",
    "//dapl/plugin:libdapple.so.2",
    "//dapl/registry:libdat2.so.2",
    "//tool:dapple",
    "//tool/run:libdapple-run.so",
]

sh_test(
    name = "needs_only_libc_test",
    size = "small",
    srcs = ["needs_only_libc"],
    args = ["$(rootpath %s)" % binary for binary in BINARIES],
    data = BINARIES,
    tags = TAGS,
)

cc_test(
    name = "c_program",
    size = "small",
    srcs = ["c_program.c"],
    args = ["$(rootpath //dapl/registry:libdat2.so.2)"],
    data = ["//dapl/registry:libdat2.so.2"],
    linkopts = [
        "-ldl",
        "-pthread",
        "-Wl,--as-needed",  # Bazel would add the C++ library
    ],
    tags = TAGS,
    deps = ["//include:dat2"],
)

cc_test(
    name = "cxx_program",
    size = "small",
    srcs = ["cxx_program.cc"],
    linkopts = ["-pthread"],
    tags = TAGS,
    deps = ["//dapl/registry:dat2"],
)

cc_binary(
    name = "old_kernel",
    testonly = True,
    srcs = ["old_kernel.cc"],
    tags = TAGS,
)

sh_test(
    name = "old_kernel_test",
    size = "small",
    srcs = ["old_kernel_test.sh"],
    data = [
        ":old_kernel",
        "//examples:ping_pong",
        "//tool:dapple",
    ],
    tags = TAGS,
)

[
    sh_test(
        name = "api_on_%s_and_an_old_kernel_test" % transport,
        srcs = [":old_kernel"],
        args = ["$(rootpath //test/api:api_test)"],
        data = ["//test/api:api_test"],
        env = {"DAT_TEST_IA": "dapple-" + transport},
        tags = TAGS,
    )
    for transport in [
        "shm",
        "tcp",
    ]
]

sh_test(
    name = "bazel_choice_test",
    size = "small",
    srcs = ["bazel_choice_test.sh"],
    data = [
        "//:.bazelversion",
        "//:tools/bazel",
    ],
    tags = TAGS,
)
