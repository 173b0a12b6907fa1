load("//bazel:units.bzl", "cc_test")
load("//dapl/registry:shared_library.bzl", "shared_library")

shared_library(
    name = "libdapple.so.2",
    srcs = ["plugin.cc"],
    version_script = "libdapple.lds",
    visibility = ["//visibility:public"],
    deps = [
        "//dapl/registry:dat2",
        "//dapl/registry:provider_support",
    ],
)

cc_test(
    name = "plugin_test",
    size = "small",
    srcs = ["plugin_test.cc"],
    data = [
        "plugin_test.conf",
        ":libdapple.so.2",
    ],
    env = {"DAT_OVERRIDE": "dapl/plugin/plugin_test.conf"},
    linkopts = ["-ldat2"],  # Debian's
    deps = [
        "//include:dat2",
        "//test:doctest_main",
    ],
)
