load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "parts",
    testonly = True,
    srcs = [
        "all_to_all.cc",
        "eager_ring.cc",
    ],
    hdrs = [
        "all_to_all.h",
        "eager_ring.h",
    ],
    deps = ["//test/api:fixture"],
)

# The other ranks.
cc_binary(
    name = "peer_roles",
    testonly = True,
    srcs = ["peer_roles.cc"],
    deps = [":parts"],
)

# What MPIs do, on the IA that DAT_TEST_IA names, or on dapple-shm.
cc_test(
    name = "mpi_test",
    srcs = glob(["*_test.cc"]),
    data = [":peer_roles"],
    deps = [":parts"],
)

# The sanitizers replace the allocator themselves.
cc_test(
    name = "old_allocator_test",
    size = "small",
    srcs = ["old_allocator.cc"],
    tags = ["no-sanitizer"],
    deps = ["//test/api:fixture"],
)

sh_test(
    name = "mpi_on_tcp_test",
    srcs = [":mpi_test"],
    env = {"DAT_TEST_IA": "dapple-tcp"},
)

sh_test(
    name = "mpi_on_dapple_test",
    srcs = [":mpi_test"],
    env = {"DAT_TEST_IA": "dapple"},
    tags = ["no-sanitizer"],
)
