load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

# Posting, dequeuing and waiting. Nothing here takes the control lock.
cc_library(
    name = "data_path",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "soft_transport.cc",
            "verbs_transport.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        "//adapter",
        "//base",
        "//dapl/core",
        "//dapl/events",
        "//dapl/objects",
        "//dapl/tagged",
        "//include/dapple:tagged",
    ],
)

# The same posts and dequeue, with the verbs adapter's queues inlined.
cc_library(
    name = "verbs_transport",
    srcs = ["verbs_transport.cc"],
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        ":data_path",
        "//verbs_adapter/queues",
    ],
)

# And with the software adapter's.
cc_library(
    name = "soft_transport",
    srcs = ["soft_transport.cc"],
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        ":data_path",
        "//soft_adapter",
        "//soft_adapter/shm",
    ],
)
