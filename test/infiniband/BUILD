load("//bazel:units.bzl", "cc_test")

# Soft-RoCE in the guise of an InfiniBand port, and the tests that need one.
cc_binary(
    name = "rig.so",
    testonly = True,
    srcs = ["rig.c"],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    linkshared = True,
    tags = ["manual"],
    visibility = ["//test/programs:__pkg__"],
)

# scripts/test runs this in the guest, under the rig and with ./dat.conf.
cc_test(
    name = "infiniband_test",
    srcs = [
        "fabric_test.cc",
        "ports.cc",
        "ports.h",
        "ud_cm_test.cc",
    ],
    linkopts = [
        "-ldl",
        "-rdynamic",  # for its stand-ins
    ],
    tags = ["manual"],
    deps = [
        "//base",
        "//test:census",
        "//test/api:fixture",
        "//topology:fabric",
        "//topology:sample_fabrics",
    ],
)

# Likewise.
sh_test(
    name = "doctor_test",
    srcs = ["doctor_test.py"],
    data = [
        "//tool:corrupt.so",
        "//tool:dapple",
    ],
    tags = ["manual"],
)
