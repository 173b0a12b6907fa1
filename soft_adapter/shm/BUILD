load("//bazel:units.bzl", "cc_library")

cc_library(
    name = "shm",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__pkg__",
        "//test/faults:__pkg__",
    ],
    deps = [
        "//adapter",
        "//base",
        "//soft_adapter",
    ],
)
