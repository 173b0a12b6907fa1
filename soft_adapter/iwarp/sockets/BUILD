load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

# TCP sockets, with no knowledge of what they carry.
cc_library(
    name = "sockets",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter/iwarp:__pkg__"],
    deps = [
        "//adapter/network",
        "//base",
        "//soft_adapter/progress",
    ],
)
