load("//bazel:units.bzl", "cc_library")
load("//dapl/registry:shared_library.bzl", "shared_library")

shared_library(
    name = "libdat.so.1",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [":libdat2.so.2"],
    version_script = "libdat.lds",
    visibility = ["//visibility:public"],
    deps = [
        ":dat2_renamed",
        "//base",
        "//include:dat",
    ],
)

# Depend on this to link against libdat.so.1 and to find it at run time.
cc_library(
    name = "dat",
    srcs = [":libdat.so.1"],
    data = [":libdat2.so.2"],
    visibility = ["//visibility:public"],
    deps = ["//include:dat"],
)

# libdat.so.1 loads the libdat2.so.2 that lies beside it, here as in an installed tree.
genrule(
    name = "neighbour",
    srcs = ["//dapl/registry:libdat2.so.2"],
    outs = ["libdat2.so.2"],
    cmd = "cp $< $@",
    visibility = ["//visibility:public"],
)

genrule(
    name = "rename_dat2",
    srcs = [
        "rename_dat2.sh",
        "//dapl/registry:dat1_entry.h",
        "//include:dat2_files",
    ],
    outs = ["include/dat2_renamed.h"],
    cmd = "$(location rename_dat2.sh) >$@",
)

cc_library(
    name = "dat2_renamed",
    hdrs = ["include/dat2_renamed.h"],
    includes = ["include"],
    visibility = ["//test/dat1:__pkg__"],
)
