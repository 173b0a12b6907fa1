load("//bazel:units.bzl", "INLINE_FREELY", "cc_library")

cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    copts = ["-O0"],
    visibility = ["//tool:__pkg__"],
    deps = [
        ":bench",
        ":harness",
        "//tool/cli",
        "//tool/support",
    ],
)

cc_library(
    name = "bench",
    srcs = [
        "connector.cc",
        "connector.h",
        "events.cc",
        "ia.cc",
        "job.cc",
        "link.cc",
        "link.h",
        "pair.cc",
        "payload.cc",
        "probe.cc",
        "registration.cc",
        "report.cc",
        "sizes.cc",
        "tagged_calls.h",
        "threads.cc",
        "traffic.cc",
        "traffic.h",
        "waits.cc",
        "//dapl/registry:dat1_entry.h",
    ],
    hdrs = [
        "benchmarks.h",
        "ia.h",
        "job.h",
        "payload.h",
        "probe.h",
        "report.h",
        "sizes.h",
    ],
    copts = INLINE_FREELY,
    visibility = ["//tool:__subpackages__"],
    deps = [
        ":harness",
        "//adapter/network",
        "//base",
        "//dapl/registry:dat2",
        "//include/dapple:tagged",
    ],
)

# What the benchmarks share with the baselines that they are compared with.
cc_library(
    name = "harness",
    srcs = [
        "buffer.cc",
        "control.cc",
        "timing.cc",
    ],
    hdrs = [
        "buffer.h",
        "control.h",
        "event_flow.h",
        "timing.h",
    ],
    visibility = ["//tool:__subpackages__"],
    deps = [
        "//adapter/network",
        "//base",
    ],
)
