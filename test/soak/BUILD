load("//bazel:units.bzl", "cc_binary")

cc_binary(
    name = "soak",
    testonly = True,
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    # It spends its time in memcpy and in the library.
    copts = ["-O1"],
    linkopts = ["-pthread"],
    deps = [
        "//dapl/registry:dat2",
        "//test:census",
    ],
)

# Each is run three times by CI: as it is, under ASan, and under TSan.
[sh_test(
    name = "soak_on_%s_test" % link,
    srcs = ["isolated"],
    args = [
        "$(rootpath :soak)",
        "--ia=dapple-" + link,
        "--seconds=10",
        "--seed=1",
        "--patience=60",
        "--signals",
    ],
    data = [":soak"],
) for link in [
    "shm",
    "tcp",
]]

sh_test(
    name = "soak_on_mapped_regions_test",
    srcs = ["isolated"],
    args = [
        "$(rootpath :soak)",
        "--ia=dapple-shm",
        "--seconds=10",
        "--seed=3",
        "--patience=60",
        "--signals",
    ],
    data = [":soak"],
    env = {"DAPPLE_SHM_MAP_REGIONS": "1"},
    tags = ["no-sanitizer"],
)

[sh_test(
    name = "soak_as_user_on_%s_test" % name,
    srcs = ["isolated"],
    args = link + [
        "$(rootpath //test:ordinary_user)",
        "$(rootpath :soak)",
        "--ia=" + ia,
        "--seconds=10",
        "--seed=2",
        "--patience=60",
        "--signals",
    ] + options,
    data = [
        ":soak",
        "//test:ordinary_user",
    ],
    tags = ["no-sanitizer"],
) for name, ia, link, options in [
    ("shm", "dapple-shm", [], []),
    (
        "slow_tcp",
        "dapple-tcp",
        ["--mbits 100"],
        ["--longest=300000"],
    ),
]]

cc_binary(
    name = "sabotage.so",
    testonly = True,
    srcs = ["sabotage.c"],
    linkopts = ["-ldl"],
    linkshared = True,
    tags = ["no-sanitizer"],
    deps = [
        "//include:dat2",
        "//include/dapple:tagged",
    ],
)

sh_test(
    name = "sabotage_test",
    srcs = ["sabotage_test.sh"],
    args = [
        "$(rootpath isolated)",
        "$(rootpath :soak)",
        "$(rootpath :sabotage.so)",
    ],
    data = [
        "isolated",
        ":sabotage.so",
        ":soak",
    ],
    tags = ["no-sanitizer"],
)

exports_files(
    ["isolated"],
    visibility = ["//test:__subpackages__"],
)
