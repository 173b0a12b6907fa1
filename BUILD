# What other workspaces depend on. These are `manual` because here they would build everything a
# second time: our own targets use //dapl/registry:dat2.

load("//bazel:exported.bzl", "with_own_options")

exports_files([
    ".bazelversion",
    "VERSION",
    "tools/bazel",
])

with_own_options(
    name = "libdat2.so.2",
    binary = "//dapl/registry:libdat2.so.2",
    tags = ["manual"],
)

cc_library(
    name = "dat2",
    srcs = [":libdat2.so.2"],
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = [
        "//include:dat2",
        "//include/dapple:tagged",
    ],
)

with_own_options(
    name = "libdat.so.1",
    binary = "//dapl/dat1:libdat.so.1",
    tags = ["manual"],
)

cc_library(
    name = "dat",
    srcs = [":libdat.so.1"],
    # libdat.so.1 loads the one that lies beside it.
    data = [":libdat2.so.2"],
    tags = ["manual"],
    visibility = ["//visibility:public"],
    deps = ["//include:dat"],
)
