load("//bazel:units.bzl", "cc_library", "cc_test")

# An open port: its memory, its paths, its events and its driver's habits.
cc_library(
    name = "device",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//verbs_adapter:__pkg__",
        "//verbs_adapter/handshake:__pkg__",
        "//verbs_adapter/queues:__pkg__",
        "//verbs_adapter/rdma_cm:__pkg__",
        "//verbs_adapter/socket_cm:__pkg__",
        "//verbs_adapter/ud_cm:__pkg__",
    ],
    deps = [
        "//adapter",
        "//base",
        "//topology",
        "//verbs_adapter/diagnosis",
        "//verbs_adapter/rdma_core",
    ],
)

# It needs no device.
cc_test(
    name = "cached_paths_test",
    size = "small",
    srcs = ["cached_paths_test.cc"],
    copts = ["-O0"],
    deps = [
        ":device",
        "//base",
        "//test:doctest_main",
        "//topology",
        "//topology:fabric",
        "//topology:sample_fabrics",
    ],
)
