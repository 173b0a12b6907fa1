load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

# Unreliable datagrams, over whichever transport reaches the peer.
cc_library(
    name = "datagrams",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter:__subpackages__"],
    deps = [
        "//adapter",
        "//adapter/queues",
        "//base",
        "//soft_adapter",
        "//soft_adapter/progress",
    ],
)
