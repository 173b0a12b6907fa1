load("//bazel:units.bzl", "cc_test")

TAGS = [
    "exclusive",  # 256 ranks would starve any other test
    "no-sanitizer",  # they need more address space and memory than these limits leave
]

# An ordinary user under a batch system's limits, on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "user_limits_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    tags = TAGS,
    deps = [
        "//base",
        "//test/faults:child",
    ],
)

# In namespaces of their own, since they leave thousands of ports in TIME_WAIT.
[
    sh_test(
        name = "user_limits_on_%s_test" % name,
        srcs = ["//test/soak:isolated"],
        args = ["$(rootpath :user_limits_test)"],
        data = [":user_limits_test"],
        env = {"DAT_TEST_IA": ia},
        tags = TAGS,
    )
    for name, ia in [
        ("tcp", "dapple-tcp"),
        ("both", "dapple"),
    ]
]
