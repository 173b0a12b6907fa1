load("//bazel:units.bzl", "cc_test")

# The sanitizers have signal handlers, threads and a heap of their own.
TAGS = ["no-sanitizer"]

cc_test(
    name = "mapped_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    tags = TAGS,
    deps = ["//test/faults:child"],
)

sh_test(
    name = "api_test",
    srcs = ["//test/api:api_test"],
    env = {"DAPPLE_SHM_MAP_REGIONS": "1"},
    tags = TAGS,
)
