load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    linkopts = ["-ldl"],
    deps = [
        "//dapl/dat1:dat",
        "//dapl/dat1:dat2_renamed",
        "//test:doctest_main",
    ],
)

cc_binary(
    name = "dat2_peer",
    testonly = True,
    srcs = ["dat2_peer.c"],
    deps = ["//dapl/registry:dat2"],
)

# Runs on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "dat1_test",
    size = "small",
    srcs = [
        "objects_test.cc",
        "transfer_test.cc",
    ],
    data = [":dat2_peer"],
    deps = [":fixture"],
)

sh_test(
    name = "dat1_on_tcp_test",
    size = "small",
    srcs = [":dat1_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
)

# Neither sanitizer can follow a stack that a signal handler unwinds.
cc_test(
    name = "cancellation_test",
    size = "small",
    srcs = ["cancellation_test.cc"],
    tags = ["no-sanitizer"],
    deps = [":fixture"],
)

cc_binary(
    name = "libdat1_provider.so",
    testonly = True,
    srcs = ["dat1_provider.c"],
    linkshared = True,
    deps = ["//dapl/dat1:dat"],
)

# It fills enumerations with values that UBSan would refuse.
cc_test(
    name = "providers_test",
    size = "small",
    srcs = ["providers_test.cc"],
    data = [":libdat1_provider.so"],
    tags = ["no-sanitizer"],
    deps = [":fixture"],
)

# It runs the compiler itself.
sh_test(
    name = "loading_test",
    size = "small",
    srcs = ["loading_test.sh"],
    data = [
        "loader.c",
        "user.c",
        "//dapl/dat1:libdat.so.1",
        "//dapl/registry:libdat2.so.2",
        "//include:dat2_files",
        "//include:dat_files",
    ],
    tags = ["no-sanitizer"],
)

cc_binary(
    name = "opener1",
    testonly = True,
    srcs = ["opener.c"],
    copts = ["-DFOR_DAT1"],
    deps = ["//dapl/dat1:dat"],
)

cc_binary(
    name = "opener2",
    testonly = True,
    srcs = ["opener.c"],
    deps = ["//dapl/registry:dat2"],
)

sh_test(
    name = "site_files_test",
    size = "small",
    srcs = ["site_files_test.py"],
    data = [
        ":libdat1_provider.so",
        ":opener1",
        ":opener2",
        "//tool:dapple",
    ],
    tags = ["no-sanitizer"],
)
