# The programs themselves are run by ./run, outside Bazel, since most of them need the guest.
sh_test(
    name = "judges_test",
    size = "small",
    srcs = ["judges_test.py"],
    data = [
        "decode.py",
        "programs.py",
        "stacks.py",
        "wire.py",
    ],
    tags = ["no-sanitizer"],
)

# Linked to Debian's libdat2, as Debian's programs are, so that LD_LIBRARY_PATH alone decides.
[cc_binary(
    name = name,
    testonly = True,
    srcs = [
        name + ".c",
        "checked.h",
    ],
    linkopts = [
        "-ldat2",
        "-ldl",
    ],
    tags = ["manual"],
    deps = [
        "//include:dat2",
        "//include/dapple:tagged",
    ],
) for name in [
    "offer_tags",
    "reject",
]]

# Likewise.
cc_binary(
    name = "exercise",
    testonly = True,
    srcs = ["//test/hooks:exercise.c"],
    linkopts = [
        "-ldat2",
        "-pthread",
    ],
    tags = ["manual"],
    deps = ["//include:dat2"],
)

cc_binary(
    name = "hold_disconnect.so",
    testonly = True,
    srcs = ["hold_disconnect.c"],
    linkshared = True,
    tags = ["manual"],
    deps = ["//include:dat2"],
)

filegroup(
    name = "own_programs",
    testonly = True,
    srcs = [
        ":exercise",
        ":hold_disconnect.so",
        ":offer_tags",
        ":reject",
        "//test/infiniband:rig.so",
    ],
    tags = ["manual"],
)
