load("//bazel:units.bzl", "cc_library")

# The connection manager over librdmacm.
cc_library(
    name = "rdma_cm",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["manager.h"],
    ),
    hdrs = ["manager.h"],
    visibility = ["//verbs_adapter:__pkg__"],
    deps = [
        "//adapter",
        "//adapter/network",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/device",
        "//verbs_adapter/rdma_core",
    ],
)
