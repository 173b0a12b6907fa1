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
        "test_item.h",
    ],
    deps = [
        ":ring_buffer",
        "//test:doctest_main",
    ],
)

cc_test(
    name = "stopped_test",
    size = "small",
    srcs = [
        "stepper.h",
        "stopped_test.cc",
        "test_item.h",
    ],
    # Its threads run one at a time, so a sanitizer would only slow it down.
    tags = ["no-sanitizer"],
    deps = [
        ":ring_buffer",
        "//test:doctest_main",
    ],
)
