load("//bazel:units.bzl", "cc_library")

# `dapple info` and `dapple doctor`.
cc_library(
    name = "inspect",
    srcs = [
        "doctor.cc",
        "host_checks.cc",
        "host_checks.h",
        "info.cc",
        "remote_doctor.cc",
        "remote_doctor.h",
        "survey.cc",
        "survey.h",
    ],
    hdrs = ["commands.h"],
    copts = ["-O0"],
    visibility = ["//tool:__pkg__"],
    deps = [
        ":findings",
        ":mistakes",
        "//adapter/network",
        "//base",
        "//dapl:adapter_choice",
        "//dapl/registry:conf_file",
        "//dapl/registry:dat2",
        "//tool/bench",
        "//tool/cli",
        "//tool/inspect/fabric",
        "//tool/support",
        "//topology",
        "//topology:fabric",
    ],
)

cc_library(
    name = "findings",
    hdrs = ["findings.h"],
    visibility = ["//tool/inspect:__subpackages__"],
    deps = ["//tool/support"],
)

cc_library(
    name = "mistakes",
    srcs = ["mistakes.cc"],
    hdrs = ["mistakes.h"],
    copts = ["-O0"],
    visibility = ["//tool:__subpackages__"],
    deps = [
        "//base",
        "//dapl:adapter_choice",
        "//dapl/hooks",
        "//dapl/hooks:fault_rules",
        "//tool/support",
    ],
)
