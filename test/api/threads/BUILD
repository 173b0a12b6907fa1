load("//bazel:units.bzl", "cc_test")

# What threads may expect of each other. Runs on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "threads_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # It spends its time in the library, or asleep.
    copts = ["-O0"],
    deps = [
        "//test/api:fixture",
        "//test/faults:child",
    ],
)

sh_test(
    name = "threads_on_tcp_test",
    srcs = [":threads_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
)
