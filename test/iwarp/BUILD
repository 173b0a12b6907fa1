load("//bazel:units.bzl", "cc_library", "cc_test")

ON_TCP = {"DAT_TEST_IA": "dapple-tcp"}

cc_library(
    name = "script",
    testonly = True,
    srcs = ["script.cc"],
    hdrs = ["script.h"],
    deps = ["//test/api:fixture"],
)

cc_library(
    name = "network",
    testonly = True,
    srcs = ["network.cc"],
    hdrs = ["network.h"],
    tags = ["no-sanitizer"],
    deps = [":script"],
)

cc_test(
    name = "protocol_test",
    srcs = [
        "ack_test.cc",
        "bad_peer_test.cc",
        "empty_read_test.cc",
        "handshake_test.cc",
        "host.h",
        "operation_test.cc",
    ],
    env = ON_TCP,
    deps = [":script"],
)

cc_test(
    name = "burst_test",
    srcs = [
        "burst_test.cc",
        "host.h",
    ],
    env = ON_TCP,
    tags = ["no-sanitizer"],
    deps = [
        ":script",
        "//test:stopped_clock",
    ],
)

cc_test(
    name = "datagram_test",
    srcs = [
        "datagram_test.cc",
        "host.h",
    ],
    env = ON_TCP,
    deps = [
        ":script",
        "//test/faults:child",
    ],
)

cc_test(
    name = "network_test",
    srcs = ["network_test.cc"],
    env = ON_TCP,
    tags = ["no-sanitizer"],
    deps = [":network"],
)

cc_test(
    name = "bad_network_test",
    srcs = [
        "bad_network_test.cc",
        "bad_wire.cc",
        "bad_wire.h",
    ],
    env = ON_TCP,
    tags = ["no-sanitizer"],
    deps = [":network"],
)

# The API suite, on the IAs that use TCP.

sh_test(
    name = "api_on_tcp_test",
    srcs = ["//test/api:api_test"],
    env = ON_TCP,
)

sh_test(
    name = "api_in_small_frames_test",
    srcs = ["//test/api:api_test"],
    env = dict(
        ON_TCP,
        DAPPLE_TCP_CRC = "1",
        DAPPLE_TCP_FRAME_BYTES = "1400",
    ),
    tags = ["no-sanitizer"],
)

sh_test(
    name = "api_on_dapple_test",
    srcs = ["//test/api:api_test"],
    env = {"DAT_TEST_IA": "dapple"},
    tags = ["no-sanitizer"],
)

[sh_test(
    name = "api_on_%s_between_hosts_test" % name,
    srcs = ["two_hosts"],
    args = ["$(rootpath //test/api:api_test)"],
    data = ["//test/api:api_test"],
    env = {"DAT_TEST_IA": ia},
    tags = ["no-sanitizer"],
) for name, ia in [
    ("tcp", "dapple-tcp"),
    ("dapple", "dapple"),
]]

sh_test(
    name = "completions_on_a_slow_link_test",
    srcs = ["two_hosts"],
    args = ["$(rootpath //test/api:completion_cases)"],
    data = ["//test/api:completion_cases"],
    env = dict(
        ON_TCP,
        WIRE_RATE = "100mbit",
    ),
    tags = ["no-sanitizer"],
)
