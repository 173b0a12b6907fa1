cc_library(
    name = "ring_buffer",
    hdrs = [
        "biased_cursor.h",
        "buffer.h",
        "cursor.h",
        "ring.h",
    ],
    visibility = [
        "//dapl/events:__pkg__",
        "//tool:__subpackages__",
    ],
    deps = ["//base"],
)

cc_test(
    name = "ring_test",
    size = "small",
    srcs = [
        "ring_test.cc",
        "stepper.h",
        "stopped_test.cc",
        "test_item.h",
    ],
    deps = [
        ":ring_buffer",
        "//test:doctest_main",
    ],
)
