load("//bazel:units.bzl", "cc_library")

# `dapple doctor --fabric`.
cc_library(
    name = "fabric",
    srcs = [
        "exercises.cc",
        "exercises.h",
        "fabric_doctor.cc",
        "path_check.cc",
        "path_check.h",
        "player.cc",
        "player.h",
    ],
    hdrs = ["fabric_doctor.h"],
    copts = ["-O0"],
    visibility = ["//tool/inspect:__pkg__"],
    deps = [
        "//base",
        "//dapl:adapter_choice",
        "//dapl/registry:dat2",
        "//tool/bench",
        "//tool/bench:harness",
        "//tool/inspect:findings",
        "//tool/support",
        "//topology",
        "//topology:fabric",
    ],
)
