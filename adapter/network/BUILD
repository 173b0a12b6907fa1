load("//bazel:units.bzl", "cc_library", "cc_test")

# This host's IP addresses and ports, for every transport that has a use for them.
cc_library(
    name = "network",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_fuzz.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__subpackages__",
        "//soft_adapter:__subpackages__",
        "//tool:__subpackages__",
        "//verbs_adapter:__subpackages__",
    ],
    deps = [
        "//adapter",
        "//base",
    ],
)

cc_library(
    name = "interface_list_fuzz",
    srcs = ["interface_list_fuzz.cc"],
    tags = [
        "fuzz",
        "unoptimised",
    ],
    deps = [":network"],
)

cc_test(
    name = "network_test",
    size = "small",
    srcs = ["network_test.cc"],
    deps = [
        ":network",
        "//test:doctest_main",
    ],
)
