load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

cc_library(
    name = "iwarp",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        "//adapter",
        "//adapter/network",
        "//adapter/queues",
        "//base",
        "//soft_adapter",
        "//soft_adapter:adapter",
        "//soft_adapter/datagrams",
        "//soft_adapter/iwarp/sockets",
        "//soft_adapter/iwarp/wire",
        "//soft_adapter/progress",
    ],
)
