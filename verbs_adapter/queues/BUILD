load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

# What verbs adds to the queue core.
cc_library(
    name = "queues",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = [
        "//dapl/data_path:__pkg__",
        "//verbs_adapter:__pkg__",
    ],
    deps = [
        "//adapter",
        "//adapter/queues",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/device",
        "//verbs_adapter/diagnosis",
    ],
)
