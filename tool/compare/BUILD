load("//bazel:units.bzl", "cc_binary")

cc_binary(
    name = "baseline",
    srcs = ["baseline.cc"],
    tags = ["no-sanitizer"],
    deps = [
        "//base",
        "//tool/bench:harness",
    ],
)

cc_binary(
    name = "idle_verbs.so",
    srcs = ["idle_verbs.c"],
    copts = ["-Wno-unused-parameter"],
    linkshared = True,
    tags = ["no-sanitizer"],
)

cc_binary(
    name = "unnotified.so",
    srcs = ["unnotified.c"],
    linkopts = ["-libverbs"],
    linkshared = True,
    tags = ["no-sanitizer"],
)

sh_test(
    name = "compare_test",
    size = "small",
    srcs = ["compare_test.py"],
    data = glob(["*.py"]),
    tags = ["no-sanitizer"],
)
