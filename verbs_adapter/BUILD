load("//bazel:units.bzl", "INLINE_FREELY", "cc_library", "cc_test")

cc_library(
    name = "verbs_adapter",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = [
            "**/*_test.cc",
            "socket_cm/messages*",
            "verbs_adapter.h",
        ],
    ),
    hdrs = ["verbs_adapter.h"],
    copts = INLINE_FREELY,
    linkopts = [
        "-libverbs",
        "-lrdmacm",
    ],
    visibility = ["//dapl:__subpackages__"],
    deps = [
        ":socket_messages",
        "//adapter",
        "//adapter/queues",
        "//base",
        "//topology",
    ],
)

# Apart, so that its test and its fuzzer need no RDMA library.
cc_library(
    name = "socket_messages",
    srcs = ["socket_cm/messages.cc"],
    hdrs = ["socket_cm/messages.h"],
    deps = ["//base"],
)

cc_library(
    name = "socket_messages_fuzz",
    srcs = ["socket_cm/messages_fuzz.cc"],
    tags = ["fuzz"],
    deps = [":socket_messages"],
)

# scripts/test runs this in the guest.
cc_test(
    name = "device_test",
    srcs = ["device_test.cc"],
    tags = ["manual"],
    deps = [
        ":verbs_adapter",
        "//base",
        "//test/api:fixture",
    ],
)

# So it does this, on Soft-RoCE.
cc_test(
    name = "socket_manager_test",
    srcs = [
        "socket_cm/line.h",
        "socket_cm/manager_test.cc",
    ],
    # Optimising doctest's macros takes far longer than running them.
    copts = ["-O0"],
    linkopts = ["-libverbs"],
    tags = ["manual"],
    deps = [
        ":socket_messages",
        "//base",
        "//test/api:fixture",
        "//topology",
        "//topology:sample_fabrics",
    ],
)

cc_test(
    name = "socket_messages_test",
    size = "small",
    srcs = ["socket_cm/messages_test.cc"],
    copts = ["-O0"],
    deps = [
        ":socket_messages",
        "//test:doctest_main",
    ],
)

# It runs only in the guest.
cc_test(
    name = "removal_test",
    srcs = ["removal_test.cc"],
    tags = ["manual"],
    deps = ["//test/api:fixture"],
)
