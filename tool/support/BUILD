load("//bazel:units.bzl", "cc_library")

genrule(
    name = "version",
    srcs = ["//:VERSION"],
    outs = ["version.cc"],
    cmd = "sed 's/.*/namespace dapple::installation { const char* version() { return \"&\"; } }/' $< >$@",
)

# What several commands need.
cc_library(
    name = "support",
    srcs = glob(["*.cc"]) + ["version.cc"],
    hdrs = glob(["*.h"]),
    copts = ["-O0"],
    linkopts = ["-ldl"],
    visibility = ["//tool:__subpackages__"],
    deps = ["//base"],
)
