load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

# Posting, dequeuing and waiting. Nothing here takes the control lock.
cc_library(
    name = "data_path",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        "//adapter",
        "//base",
        "//dapl/core",
        "//dapl/events",
        "//dapl/objects",
    ],
)
