load("//bazel:units.bzl", "cc_library")

# The states, checks and lifetimes of DAT's other objects.
cc_library(
    name = "objects",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__pkg__",
        "//dapl/data_path:__pkg__",
    ],
    deps = [
        "//adapter",
        "//adapter/network",
        "//base",
        "//dapl/core",
        "//dapl/events",
        "//dapl/tagged",
        "//include/dapple:tagged",
    ],
)
