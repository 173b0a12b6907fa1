load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

cc_library(
    name = "adapter_choice",
    srcs = ["adapter_choice.cc"],
    hdrs = ["adapter_choice.h"],
    visibility = ["//tool/inspect:__pkg__"],
    deps = [
        "//adapter",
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
            "calls.h",
            "provider.h",
            "provider_info.h",
        ],
    ),
    hdrs = [
        "calls.h",
        "provider.h",
        "provider_info.h",
    ],
    copts = INLINE_FREELY,
    visibility = ["//dapl:__subpackages__"],
    deps = [
        ":adapter_choice",
        "//adapter",
        "//base",
        "//include:dat2",
        "//ring_buffer",
    ],
)
