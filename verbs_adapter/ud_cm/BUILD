load("//bazel:units.bzl", "cc_library", "cc_test")

# Carries the handshake in datagrams, as OFA DAPL's UD connection manager does.
cc_library(
    name = "ud_cm",
    srcs = [
        "carrier.cc",
        "mailbox.cc",
        "mailbox.h",
    ],
    hdrs = ["carrier.h"],
    visibility = ["//verbs_adapter:__pkg__"],
    deps = [
        ":protocol",
        "//adapter",
        "//base",
        "//verbs_adapter/device",
        "//verbs_adapter/handshake",
    ],
)

# Apart, so that its tests and its fuzzer need no device.
cc_library(
    name = "protocol",
    srcs = [
        "packet.cc",
        "protocol.cc",
    ],
    hdrs = [
        "link.h",
        "packet.h",
        "protocol.h",
    ],
    deps = [
        "//adapter",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/handshake:carrier",
    ],
)

cc_library(
    name = "simulation",
    testonly = True,
    srcs = ["simulation.cc"],
    hdrs = ["simulation.h"],
    deps = [":protocol"],
)

cc_test(
    name = "protocol_test",
    size = "small",
    srcs = [
        "packet_test.cc",
        "protocol_test.cc",
    ],
    copts = ["-O0"],
    deps = [
        ":simulation",
        "//test:doctest_main",
    ],
)

cc_library(
    name = "protocol_fuzz",
    testonly = True,
    srcs = ["protocol_fuzz.cc"],
    tags = [
        "fuzz",
        "unoptimised",
    ],
    deps = [":simulation"],
)
