load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

cc_library(
    name = "shm",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = [
        "//dapl:__pkg__",
        "//dapl/data_path:__pkg__",
        "//test/faults:__pkg__",
    ],
    deps = [
        "//adapter",
        "//adapter/queues",
        "//base",
        "//soft_adapter",
        "//soft_adapter:adapter",
        "//soft_adapter/datagrams",
        "//soft_adapter/progress",
        "//soft_adapter/shm/channel",
    ],
)

cc_test(
    name = "patience_test",
    size = "small",
    srcs = ["patience_test.cc"],
    deps = [
        ":shm",
        "//test:doctest_main",
    ],
)
