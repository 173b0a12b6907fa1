load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

cc_library(
    name = "progress",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter:__subpackages__"],
    deps = [
        "//adapter/queues",
        "//base",
    ],
)

cc_test(
    name = "progress_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":progress",
        "//test:doctest_main",
    ],
)
