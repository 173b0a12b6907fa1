load("//bazel:units.bzl", "cc_library", "cc_test")

# It puts the packages below together. Each of those says who may use it.
cc_library(
    name = "verbs_adapter",
    srcs = [
        "capabilities.cc",
        "capabilities.h",
        "verbs_adapter.cc",
    ],
    hdrs = ["verbs_adapter.h"],
    visibility = ["//dapl:__pkg__"],
    deps = [
        "//adapter",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/device",
        "//verbs_adapter/handshake",
        "//verbs_adapter/queues",
        "//verbs_adapter/rdma_cm",
        "//verbs_adapter/socket_cm",
        "//verbs_adapter/ud_cm",
    ],
)

# scripts/test runs this in the guest.
cc_test(
    name = "device_test",
    srcs = ["device_test.cc"],
    linkopts = [
        "-ldl",
        "-rdynamic",  # for its stand-ins
    ],
    tags = ["manual"],
    deps = [
        ":verbs_adapter",
        "//base",
        "//test/api:fixture",
        "//verbs_adapter/device",
    ],
)

# It runs only in the guest.
cc_test(
    name = "removal_test",
    srcs = ["removal_test.cc"],
    tags = ["manual"],
    deps = ["//test/api:fixture"],
)
