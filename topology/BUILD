load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

package(default_visibility = [
    "//test/infiniband:__pkg__",
    "//tool:__subpackages__",
    "//verbs_adapter:__subpackages__",
])

exports_files(
    ["cache_fuzz_seeds/two_switches.cache"],
    visibility = ["//test/rdma_core:__pkg__"],
)

# The cache and the paths through it. This part needs no RDMA library.
cc_library(
    name = "fabric",
    srcs = [
        "address.cc",
        "cache_reader.cc",
        "cache_writer.cc",
        "fabric.cc",
        "routes.cc",
        "text_lines.cc",
        "text_lines.h",
        "text_reader.cc",
        "text_sketch.cc",
        "text_sketch.h",
    ],
    hdrs = [
        "address.h",
        "attribute.h",
        "cache.h",
        "cache_format.h",
        "codes.h",
        "fabric.h",
        "guid_index.h",
        "path.h",
        "resident.h",
        "routes.h",
        "text_reader.h",
    ],
    deps = ["//base"],
)

cc_library(
    name = "cache_fuzz",
    srcs = ["cache_fuzz.cc"],
    tags = ["fuzz"],
    deps = [":fabric"],
)

cc_library(
    name = "topology",
    srcs = [
        "inventory.cc",
        "path_finder.cc",
        "sa_query.cc",
        "umad_channel.cc",
    ],
    hdrs = [
        "inventory.h",
        "path_finder.h",
        "sa_query.h",
    ],
    deps = [
        ":fabric",
        "//base",
        "//base/optional_library",
    ],
)

cc_library(
    name = "sample_fabrics",
    testonly = True,
    srcs = ["sample_fabrics.cc"],
    hdrs = ["sample_fabrics.h"],
    visibility = ["//visibility:public"],
    deps = [":fabric"],
)

cc_test(
    name = "topology_test",
    size = "small",
    srcs = [
        "cache_test.cc",
        "path_finder_test.cc",
        "routes_test.cc",
        "scratch.h",
        "text_test.cc",
    ],
    # Optimising doctest's macros takes far longer than running them.
    copts = ["-O0"],
    linkopts = ["-libverbs"],
    deps = [
        ":fabric",
        ":sample_fabrics",
        ":topology",
        "//base",
        "//test:doctest_main",
        "//test:surroundings",
    ],
)

cc_binary(
    name = "probe",
    testonly = True,
    srcs = ["probe.cc"],
    tags = ["no-sanitizer"],
    deps = [
        ":fabric",
        ":topology",
    ],
)

# ibsim's library must be the first that is loaded, and so must a sanitizer's.
sh_test(
    name = "simulation_test",
    size = "medium",
    srcs = ["simulation_test.py"],
    args = [
        "$(location //tool:dapple)",
        "$(location :probe)",
    ],
    data = [
        "simulator.py",
        ":probe",
        "//tool:dapple",
    ],
    tags = ["no-sanitizer"],
)

cc_binary(
    name = "benchmark",
    testonly = True,
    srcs = [
        "benchmark.cc",
        "scratch.h",
    ],
    args = ["$(location //tool:dapple)"],
    data = ["//tool:dapple"],
    linkopts = ["-libnetdisc"],
    tags = ["manual"],
    deps = [
        ":fabric",
        ":sample_fabrics",
        ":topology",
        "//base",
    ],
)
