load("//bazel:units.bzl", "cc_library")

# Moves the pages of registered memory onto a file that peers map, and back.
cc_library(
    name = "mapped",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//soft_adapter:__subpackages__"],
    deps = [
        "//adapter:headers",
        "//base",
    ],
)
