cc_binary(
    name = "dapple",
    srcs = ["main.cc"],
    copts = ["-O0"],
    # An RPATH, which unlike a RUNPATH comes before LD_LIBRARY_PATH: the command must work, and find
    # the fault, on a host where another libdat2 is in the way.
    linkopts = ["-Wl,--disable-new-dtags,-rpath,$$ORIGIN/../lib"],
    visibility = ["//visibility:public"],
    deps = [
        "//base/runtime",
        "//tool/bench:command",
        "//tool/cli",
        "//tool/inspect",
        "//tool/run",
        "//tool/support",
        "//tool/topo",
    ],
)

cc_binary(
    name = "corrupt.so",
    testonly = True,
    srcs = ["corrupt.c"],
    linkopts = ["-ldl"],
    linkshared = True,
    visibility = ["//test/infiniband:__pkg__"],
    deps = ["//include:dat2"],
)

sh_test(
    name = "bench_test",
    size = "medium",
    srcs = ["bench_test.py"],
    args = [
        "$(location :dapple)",
        "$(location :corrupt.so)",
    ],
    data = [
        ":corrupt.so",
        ":dapple",
    ],
)

# These start programs that have no sanitizer, and preload libraries into them.
[
    sh_test(
        name = name,
        size = "medium",
        srcs = [name + ".py"],
        data = data + [
            "harness.py",
            ":dapple",
            "//dapl/registry:libdat2.so.2",
        ],
        env = {"PYTHONDONTWRITEBYTECODE": "1"},
        tags = ["no-sanitizer"],
    )
    for name, data in {
        "command_line_test": [
            "//:VERSION",
            "//docs:settings.md",
            "//share",
        ],
        "inspect_test": [":corrupt.so"],
        "run_test": [],
    }.items()
]

# scripts/test runs this in the guest.
sh_test(
    name = "inspect_in_guest_test",
    srcs = ["inspect_in_guest_test.sh"],
    data = [
        ":dapple",
        "//dapl/registry:libdat2.so.2",
    ],
    tags = ["manual"],
)
