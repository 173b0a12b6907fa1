load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

cc_library(
    name = "soft_adapter",
    copts = INLINE_FREELY,
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__pkg__",
        "//soft_adapter:__subpackages__",
    ],
    deps = [
        "//adapter",
        "//base",
    ],
)

cc_library(
    name = "payload",
    hdrs = ["payload.h"],
    visibility = ["//soft_adapter:__subpackages__"],
    deps = ["//adapter:headers"],
)
