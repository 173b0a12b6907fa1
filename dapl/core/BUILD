load("//bazel:units.bzl", "cc_library")

# Handles, the C boundary, and what every object needs of its IA.
cc_library(
    name = "core",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__pkg__",
        "//dapl/data_path:__pkg__",
        "//dapl/events:__pkg__",
        "//dapl/objects:__pkg__",
        "//dapl/plugin:__pkg__",
        "//dapl/registry:__pkg__",
        "//dapl/tagged:__pkg__",
    ],
    deps = [
        "//adapter",
        "//adapter/queues",
        "//base",
        "//include:dat2",
    ],
)
