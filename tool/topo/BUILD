load("//bazel:units.bzl", "cc_library")

cc_library(
    name = "topo",
    srcs = [
        "actions.h",
        "check.cc",
        "command.cc",
        "convert.cc",
        "discover.cc",
        "path.cc",
        "show.cc",
        "words.cc",
        "words.h",
    ],
    hdrs = ["command.h"],
    visibility = ["//tool:__pkg__"],
    deps = [
        "//base",
        "//base/optional_library",
        "//tool/cli",
        "//topology",
        "//topology:fabric",
    ],
)
