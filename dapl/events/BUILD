load("//bazel:units.bzl", "cc_library")

# EVDs, their waiters, CNOs and asynchronous events. It knows nothing of endpoints.
cc_library(
    name = "events",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl:__pkg__",
        "//dapl/data_path:__pkg__",
        "//dapl/objects:__pkg__",
    ],
    deps = [
        "//adapter",
        "//base",
        "//dapl/core",
        "//ring_buffer",
    ],
)
