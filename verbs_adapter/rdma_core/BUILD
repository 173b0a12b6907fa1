load("//bazel:units.bzl", "cc_library")

# The calls into libibverbs and librdmacm, which are loaded at run time and not linked.
cc_library(
    name = "rdma_core",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//verbs_adapter:__subpackages__"],
    deps = ["//base/optional_library"],
)
