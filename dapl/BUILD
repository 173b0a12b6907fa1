load("//bazel:units.bzl", "cc_library")

cc_library(
    name = "adapter_choice",
    srcs = ["adapter_choice.cc"],
    hdrs = ["adapter_choice.h"],
    visibility = ["//tool/inspect:__subpackages__"],
    deps = [
        "//adapter",
        "//adapter/network",
        "//base",
        "//soft_adapter/iwarp",
        "//soft_adapter/shm",
        "//verbs_adapter",
    ],
)

cc_library(
    name = "provider",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "adapter_choice.*",
            "provider.h",
            "provider_info.h",
        ],
    ),
    hdrs = [
        "provider.h",
        "provider_info.h",
    ],
    visibility = ["//dapl:__subpackages__"],
    deps = [
        ":adapter_choice",
        "//adapter",
        "//base",
        "//dapl/core",
        "//dapl/data_path",
        "//dapl/data_path:soft_transport",
        "//dapl/data_path:verbs_transport",
        "//dapl/events",
        "//dapl/objects",
        "//include:dat2",
    ],
)
