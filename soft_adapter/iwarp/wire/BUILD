load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

# The formats, with no socket and no engine.
cc_library(
    name = "wire",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_fuzz.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["parse_trial.h"],
    ),
    copts = INLINE_FREELY,
    visibility = ["//soft_adapter/iwarp:__pkg__"],
    deps = [
        "//adapter:headers",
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
