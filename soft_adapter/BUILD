load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

cc_library(
    name = "soft_adapter",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "soft_adapter.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["soft_adapter.h"],
    ),
    copts = INLINE_FREELY,
    visibility = [
        "//dapl:__pkg__",
        "//dapl/data_path:__pkg__",
        "//soft_adapter:__subpackages__",
    ],
    deps = [
        "//adapter",
        "//adapter/network",
        "//adapter/queues",
        "//base",
        "//soft_adapter/mapped",
        "//soft_adapter/progress",
    ],
)

# The engine and its datagrams, behind the interface that the DAT layer uses.
cc_library(
    name = "adapter",
    srcs = ["soft_adapter.cc"],
    hdrs = ["soft_adapter.h"],
    visibility = ["//soft_adapter:__subpackages__"],
    deps = [
        ":soft_adapter",
        "//adapter",
        "//adapter/network",
        "//soft_adapter/datagrams",
    ],
)

cc_test(
    name = "completion_queue_test",
    size = "small",
    srcs = ["completion_queue_test.cc"],
    deps = [
        ":soft_adapter",
        "//test:doctest_main",
    ],
)
