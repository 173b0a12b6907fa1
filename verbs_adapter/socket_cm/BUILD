load("//bazel:units.bzl", "cc_library", "cc_test")

# Carries the handshake over TCP sockets, as OFA DAPL's socket connection manager does.
cc_library(
    name = "socket_cm",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "*_test.cc",
            "carrier.h",
            "messages*",
        ],
    ),
    hdrs = ["carrier.h"],
    visibility = ["//verbs_adapter:__pkg__"],
    deps = [
        ":messages",
        "//adapter",
        "//adapter/network",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/device",
        "//verbs_adapter/handshake:carrier",
    ],
)

# Apart, so that its test and its fuzzer need no RDMA library.
cc_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    deps = [
        "//base",
        "//verbs_adapter/handshake:carrier",
    ],
)

cc_library(
    name = "messages_fuzz",
    srcs = ["messages_fuzz.cc"],
    tags = ["fuzz"],
    deps = [":messages"],
)

# scripts/test runs this in the guest, on Soft-RoCE.
cc_test(
    name = "manager_test",
    srcs = [
        "line.h",
        "manager_test.cc",
    ],
    # Optimising doctest's macros takes far longer than running them.
    copts = ["-O0"],
    linkopts = [
        "-ldl",
        "-libverbs",
        "-rdynamic",  # for its stand-ins
    ],
    tags = ["manual"],
    deps = [
        ":messages",
        "//adapter/network",
        "//base",
        "//test/api:fixture",
        "//topology",
        "//topology:sample_fabrics",
    ],
)

cc_test(
    name = "messages_test",
    size = "small",
    srcs = ["messages_test.cc"],
    copts = ["-O0"],
    deps = [
        ":messages",
        "//test:doctest_main",
    ],
)
