load("//bazel:units.bzl", "cc_library", "cc_test")

cc_library(
    name = "queues",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl/core:__pkg__",
        "//dapl/tagged:__pkg__",
        "//soft_adapter:__subpackages__",
        "//verbs_adapter:__subpackages__",
    ],
    deps = [
        "//adapter",
        "//base",
    ],
)

cc_test(
    name = "queues_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    copts = ["-O0"],
    deps = [
        ":queues",
        "//test:doctest_main",
    ],
)
