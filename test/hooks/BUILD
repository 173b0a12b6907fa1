exports_files(
    ["exercise.c"],
    visibility = ["//test/programs:__pkg__"],
)

cc_binary(
    name = "exercise",
    testonly = True,
    srcs = ["exercise.c"],
    linkopts = ["-pthread"],
    deps = ["//dapl/registry:dat2"],
)

cc_binary(
    name = "exercise_dat1",
    testonly = True,
    srcs = ["exercise.c"],
    linkopts = ["-pthread"],
    local_defines = ["DAT1"],
    deps = ["//dapl/dat1:dat"],
)

sh_test(
    name = "hooks_test",
    srcs = ["hooks_test.py"],
    data = [
        "hook_case.py",
        ":exercise",
        ":exercise_dat1",
        "//examples/hook:registered_memory.so",
    ],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
)

cc_binary(
    name = "exercise_tags",
    testonly = True,
    srcs = ["exercise_tags.c"],
    deps = ["//dapl/registry:dat2"],
)

cc_binary(
    name = "tag_hook.so",
    testonly = True,
    srcs = ["tag_hook.c"],
    linkshared = True,
    deps = ["//include/dapple:hook"],
)

sh_test(
    name = "tags_test",
    srcs = ["tags_test.py"],
    data = [
        "hook_case.py",
        ":exercise_tags",
        ":tag_hook.so",
        "//examples/hook:registered_memory.so",
    ],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
)

sh_test(
    name = "api_under_hooks_test",
    srcs = ["//test/api:api_test"],
    env = {
        "DAPPLE_HOOKS": "trace,perf",
        "DAPPLE_PERF_FILE": "/dev/null",
        "DAPPLE_TRACE_FILE": "/dev/null",
    },
    tags = ["no-sanitizer"],
)
