load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

FORMATS = [
    "flow.h",
    "handshake.cc",
    "handshake.h",
    "wire.h",
]

# Tagged messages, over any adapter's lanes.
cc_library(
    name = "tagged",
    srcs = glob(
        ["*.cc"],
        exclude = FORMATS + [
            "*_fuzz.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = FORMATS + ["calls.h"],
    ),
    copts = INLINE_FREELY,
    visibility = [
        "//dapl/data_path:__pkg__",
        "//dapl/objects:__pkg__",
    ],
    deps = [
        ":calls",
        ":formats",
        "//adapter",
        "//adapter/queues",
        "//base",
        "//dapl/core",
    ],
)

# Their checks are with the other calls on EPs, in dapl/objects and dapl/data_path.
cc_library(
    name = "calls",
    hdrs = ["calls.h"],
    visibility = ["//dapl/registry:__pkg__"],
    deps = ["//include/dapple:tagged"],
)

# What a peer sends, which a fuzzer links by itself.
cc_library(
    name = "formats",
    srcs = ["handshake.cc"],
    hdrs = [file for file in FORMATS if file.endswith(".h")],
    deps = [
        "//adapter:headers",
        "//include/dapple:tagged",
    ],
)

cc_library(
    name = "wire_fuzz",
    srcs = ["wire_fuzz.cc"],
    tags = ["fuzz"],
    deps = [":formats"],
)
