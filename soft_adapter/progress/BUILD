load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

cc_library(
    name = "progress",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter:__subpackages__"],
    deps = [
        "//adapter/queues",
        "//base",
    ],
)
