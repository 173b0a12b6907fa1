cc_library(
    name = "ring_buffer",
    hdrs = ["ring.h"],
    visibility = [
        "//dapl/events:__pkg__",
        "//tool:__subpackages__",
    ],
    deps = ["//base"],
)

cc_test(
    name = "ring_test",
    size = "small",
    srcs = ["ring_test.cc"],
    deps = [
        ":ring_buffer",
        "//test:doctest_main",
    ],
)
