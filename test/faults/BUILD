load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "child",
    testonly = True,
    srcs = ["child.cc"],
    hdrs = [
        "child.h",
        "system_calls.h",
    ],
    visibility = ["//test:__subpackages__"],
    deps = ["//test/api:fixture"],
)

cc_binary(
    name = "peer_roles",
    testonly = True,
    srcs = [
        "peer_roles.cc",
        "succession.h",
    ],
    tags = ["no-sanitizer"],
    deps = [":child"],
)

# Shared memory, with peers that are confined or faulty.
cc_test(
    name = "faults_test",
    srcs = [
        "confinement_test.cc",
        "datagram_test.cc",
        "delivery_test.cc",
        "impostor_test.cc",
        "succession.h",
        "succession_test.cc",
    ],
    data = [":peer_roles"],
    # The soak and the fuzzer take the same code through the sanitizers.
    tags = ["no-sanitizer"],
    deps = [
        ":child",
        "//base",
        "//soft_adapter/shm",
    ],
)

# Shared memory, with a target that seems to be polling and has stopped.
cc_test(
    name = "recall_test",
    srcs = ["recall_test.cc"],
    tags = ["no-sanitizer"],
    deps = [
        ":child",
        "//test:stopped_clock",
    ],
)

cc_library(
    name = "ring_fuzz",
    srcs = ["ring_fuzz.cc"],
    tags = [
        "fuzz",
        "unoptimised",
    ],
    deps = ["//soft_adapter/shm"],
)
