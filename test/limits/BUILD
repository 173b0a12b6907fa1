load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "usage",
    testonly = True,
    srcs = ["usage.cc"],
    hdrs = ["usage.h"],
    deps = [
        "//test:census",
        "//test/api:fixture",
    ],
)

cc_binary(
    name = "peer_roles",
    testonly = True,
    srcs = ["peer_roles.cc"],
    tags = ["no-sanitizer"],
    deps = [":usage"],
)

# Great numbers of each thing, on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "load_test",
    srcs = ["load_test.cc"],
    data = [":peer_roles"],
    tags = ["no-sanitizer"],
    deps = [":usage"],
)

# Each thing that the library asks for is refused in turn.
cc_test(
    name = "shortage_test",
    srcs = [
        "saboteur.cc",
        "saboteur.h",
        "shortage_test.cc",
    ],
    linkopts = [
        "-ldl",
        "-rdynamic",
    ],
    deps = [":usage"],
)

cc_test(
    name = "unload_test",
    size = "small",
    srcs = ["unload_test.cc"],
    data = ["//dapl/registry:libdat2.so.2"],
    linkopts = ["-ldl"],
    tags = ["no-sanitizer"],
    deps = [
        "//include:dat2",
        "//test:doctest_main",
    ],
)

# In a namespace of its own, since it leaves thousands of ports in TIME_WAIT.
sh_test(
    name = "load_on_tcp_test",
    srcs = ["//test/soak:isolated"],
    args = ["$(rootpath :load_test)"],
    data = [":load_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
    tags = ["no-sanitizer"],
)

sh_test(
    name = "shortage_on_tcp_test",
    srcs = [":shortage_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
)

# The sanitizers cannot start a thread in the child of a process that has several.
cc_test(
    name = "fork_test",
    srcs = ["fork_test.cc"],
    tags = ["no-sanitizer"],
    deps = ["//test/api:fixture"],
)

sh_test(
    name = "fork_on_dapple_test",
    srcs = [":fork_test"],
    env = {"DAT_TEST_IA": "dapple"},
    tags = ["no-sanitizer"],
)

cc_binary(
    name = "open_and_close",
    testonly = True,
    srcs = ["open_and_close.c"],
    linkopts = ["-ldl"],
    tags = ["no-sanitizer"],
)

sh_test(
    name = "valgrind_test",
    size = "small",
    srcs = ["valgrind_test.sh"],
    data = [
        ":open_and_close",
        "//dapl/dat1:libdat.so.1",
        "//dapl/registry:libdat2.so.2",
    ],
    tags = ["no-sanitizer"],
)

# It reads the figures of glibc's malloc, which the sanitizers replace.
cc_test(
    name = "churn_test",
    srcs = ["churn_test.cc"],
    tags = ["no-sanitizer"],
    deps = ["//test/api:fixture"],
)

sh_test(
    name = "churn_on_tcp_test",
    srcs = ["//test/soak:isolated"],
    args = ["$(rootpath :churn_test)"],
    data = [":churn_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
    tags = ["no-sanitizer"],
)
