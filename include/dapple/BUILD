filegroup(
    name = "files",
    srcs = glob(["*.h"]),
    visibility = ["//visibility:public"],
)

cc_library(
    name = "hook",
    hdrs = ["hook.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":tagged",
        "//include:dat2",
    ],
)

cc_library(
    name = "tagged",
    hdrs = ["tagged.h"],
    visibility = ["//visibility:public"],
    deps = ["//include:dat2"],
)
