# Apart from //base, so that only its users need libdl.
cc_library(
    name = "optional_library",
    srcs = ["optional_library.cc"],
    hdrs = ["optional_library.h"],
    linkopts = ["-ldl"],
    visibility = [
        "//tool/topo:__pkg__",
        "//topology:__pkg__",
        "//verbs_adapter/rdma_core:__pkg__",
    ],
    deps = ["//base"],
)
