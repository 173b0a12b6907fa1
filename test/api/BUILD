load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "fixture",
    testonly = True,
    srcs = [
        "bytes.cc",
        "device.cc",
        "fixture.cc",
        "peer.cc",
        "tagged.cc",
        "task.cc",
        "watchdog.cc",
    ],
    hdrs = [
        "device.h",
        "fixture.h",
        "peer.h",
        "tagged.h",
    ],
    linkopts = [
        "-lrt",
        "-pthread",
    ],
    visibility = [
        "//test:__subpackages__",
        "//verbs_adapter:__subpackages__",
    ],
    deps = [
        "//dapl/registry:dat2",
        "//include/dapple:tagged",
        "//test:doctest_main",
        "//test:surroundings",
    ],
)

# The other process in the tests that need one.
cc_binary(
    name = "peer_roles",
    testonly = True,
    srcs = [
        "completion_roles.cc",
        "peer_roles.cc",
    ],
    deps = [":fixture"],
)

# The cases that are worth running on a slow link.
cc_binary(
    name = "completion_cases",
    testonly = True,
    srcs = ["completion_test.cc"],
    data = [":peer_roles"],
    visibility = ["//test/iwarp:__pkg__"],
    deps = [":fixture"],
)

# Runs on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "api_test",
    srcs = glob(["*_test.cc"]) + ["strangers.h"],
    data = [":peer_roles"],
    visibility = ["//test:__subpackages__"],
    deps = [":fixture"],
)
