load("//bazel:units.bzl", "cc_library")

cc_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
)

# For code that needs only types from here, and that a fuzzer links by itself.
cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = ["//adapter:__pkg__"],
)
