load("//bazel:units.bzl", "cc_library")

CARRIERS = [
    "//verbs_adapter/socket_cm:__pkg__",
    "//verbs_adapter/ud_cm:__pkg__",
]

# What the socket and UD connection managers share: all but the carrying of their messages.
cc_library(
    name = "handshake",
    srcs = [
        "listener.cc",
        "listener.h",
        "manager.cc",
        "wiring.cc",
    ],
    hdrs = [
        "manager.h",
        "wiring.h",
    ],
    visibility = CARRIERS + ["//verbs_adapter:__pkg__"],
    deps = [
        ":carrier",
        "//adapter",
        "//base",
        "//verbs_adapter/connection",
        "//verbs_adapter/device",
    ],
)

# Apart, so that the carriers' tests and fuzzers need no RDMA library.
cc_library(
    name = "carrier",
    srcs = ["header.cc"],
    hdrs = [
        "carrier.h",
        "header.h",
        "message.h",
    ],
    visibility = CARRIERS,
    deps = [
        "//adapter",
        "//base",
    ],
)
