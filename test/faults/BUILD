load("//bazel:units.bzl", "cc_library", "cc_test")

# Shared memory, with peers that are confined or faulty.
cc_test(
    name = "faults_test",
    srcs = [
        "child.cc",
        "child.h",
        "confinement_test.cc",
        "impostor_test.cc",
    ],
    # The soak and the fuzzer take the same code through the sanitizers.
    tags = ["no-sanitizer"],
    deps = [
        "//base",
        "//soft_adapter/shm",
        "//test/api:fixture",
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
