load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

# What two processes share, and the way that frames and copies pass between them.
cc_library(
    name = "channel",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter/shm:__pkg__"],
    deps = [
        "//adapter",
        "//base",
        "//soft_adapter",
        "//soft_adapter/mapped",
        "//soft_adapter/progress",
    ],
)

cc_test(
    name = "rings_test",
    size = "small",
    srcs = ["rings_test.cc"],
    deps = [
        ":channel",
        "//test:doctest_main",
    ],
)
