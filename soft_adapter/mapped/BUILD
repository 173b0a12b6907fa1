load("//bazel:units.bzl", "cc_library", "cc_test")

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

# It leaves a hole in a mapping, which the sanitizers may fill with their own memory.
cc_test(
    name = "mapped_test",
    size = "small",
    srcs = ["mapped_test.cc"],
    tags = ["no-sanitizer"],
    deps = [
        ":mapped",
        "//test:doctest_main",
    ],
)
