# Hosts that have no rdma-core, or an old one.

# It changes the loader's search path, and reads what the loader prints.
sh_test(
    name = "absent_test",
    size = "small",
    srcs = ["absent_test.sh"],
    data = [
        "//dapl/plugin:libdapple.so.2",
        "//dapl/registry:libdat2.so.2",
        "//tool:dapple",
        "//topology:cache_fuzz_seeds/two_switches.cache",
    ],
    tags = ["no-sanitizer"],
)

cc_binary(
    name = "old_release.so",
    testonly = True,
    srcs = ["old_release.c"],
    linkopts = ["-ldl"],
    linkshared = True,
    tags = ["no-sanitizer"],
)

# scripts/test runs this in the guest.
sh_test(
    name = "old_release_test",
    srcs = ["old_release_test.sh"],
    data = [
        ":old_release.so",
        "//test/api:api_test",
        "//tool:dapple",
    ],
    tags = ["manual"],
)
