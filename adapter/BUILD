cc_library(
    name = "adapter",
    hdrs = glob(["*.h"]),
    visibility = [
        "//adapter:__subpackages__",
        "//dapl:__subpackages__",
        "//soft_adapter:__subpackages__",
        "//tool:__subpackages__",
        "//verbs_adapter:__subpackages__",
    ],
    deps = [
        "//base",
        "//include:dat2",
    ],
)

# The same without base's code, for what a fuzzer links by itself.
cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = [
        "//dapl/tagged:__pkg__",
        "//soft_adapter:__subpackages__",
    ],
    deps = [
        "//base:headers",
        "//include:dat2",
    ],
)

cc_test(
    name = "payload_test",
    size = "small",
    srcs = ["payload_test.cc"],
    deps = [
        ":adapter",
        "//test:doctest_main",
    ],
)
