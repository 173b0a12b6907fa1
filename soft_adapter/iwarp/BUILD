load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

WIRE_SOURCES = [
    "crc32c.cc",
    "frame_parser.cc",
    "mpa.cc",
]

WIRE_HEADERS = [
    "ack.h",
    "crc32c.h",
    "frame_parser.h",
    "mpa.h",
    "wire.h",
]

# The formats, with no socket and no engine.
cc_library(
    name = "wire",
    srcs = WIRE_SOURCES,
    hdrs = WIRE_HEADERS,
    copts = INLINE_FREELY,
    deps = [
        "//adapter:headers",
        "//soft_adapter:payload",
    ],
)

cc_library(
    name = "iwarp",
    srcs = glob(
        ["*.cc"],
        exclude = WIRE_SOURCES + [
            "*_fuzz.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = WIRE_HEADERS + ["parse_trial.h"],
    ),
    copts = INLINE_FREELY,
    visibility = ["//dapl:__pkg__"],
    deps = [
        ":wire",
        "//adapter",
        "//adapter/queues",
        "//base",
        "//soft_adapter",
        "//soft_adapter/progress",
    ],
)

cc_library(
    name = "parse_trial",
    hdrs = ["parse_trial.h"],
    deps = [":wire"],
)

cc_library(
    name = "wire_fuzz",
    srcs = ["wire_fuzz.cc"],
    tags = ["fuzz"],
    deps = [":parse_trial"],
)

cc_test(
    name = "wire_test",
    size = "small",
    srcs = ["wire_test.cc"],
    deps = [
        ":parse_trial",
        "//test:doctest_main",
    ],
)
