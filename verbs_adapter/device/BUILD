load("//bazel:units.bzl", "cc_library")

# An open port: its memory, its paths, its events and its driver's habits.
cc_library(
    name = "device",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-libverbs",
        "-lrdmacm",
    ],
    visibility = [
        "//verbs_adapter:__pkg__",
        "//verbs_adapter/queues:__pkg__",
        "//verbs_adapter/rdma_cm:__pkg__",
        "//verbs_adapter/socket_cm:__pkg__",
    ],
    deps = [
        "//adapter",
        "//base",
        "//topology",
        "//verbs_adapter/diagnosis",
    ],
)
