EXAMPLES = [
    "event_loop",
    "hello",
    "ping_pong",
    "rdma_write",
    "tagged",
]

[
    cc_binary(
        name = name,
        srcs = [
            name + ".c",
            "pair.h",
        ],
        visibility = ["//visibility:public"],
        deps = ["//dapl/registry:dat2"],
    )
    for name in EXAMPLES
]

sh_test(
    name = "examples_test",
    size = "small",
    srcs = ["examples_test.sh"],
    data = EXAMPLES,
)

# A user's leak checker must find nothing in the ordinary library.
cc_test(
    name = "leak_checker_test",
    size = "small",
    srcs = [
        "pair.h",
        "ping_pong.c",
    ],
    args = ["dapple-shm"],
    linkopts = ["-fsanitize=leak"],
    tags = ["no-sanitizer"],
    deps = ["//dapl/registry:dat2"],
)
