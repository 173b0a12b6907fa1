load("//bazel:units.bzl", "cc_library")

# What the host says of its ports and limits, and the advice that follows. It opens no device.
cc_library(
    name = "diagnosis",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//verbs_adapter/device:__pkg__",
        "//verbs_adapter/queues:__pkg__",
    ],
    deps = [
        "//adapter",
        "//adapter/network",
        "//base",
        "//topology",
        "//verbs_adapter/rdma_core",
    ],
)
