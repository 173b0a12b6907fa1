load("//bazel:units.bzl", "cc_binary", "cc_library", "cc_test")
load(":shared_library.bzl", "shared_library")

exports_files(
    ["dat1_entry.h"],
    visibility = [
        "//dapl/dat1:__pkg__",
        "//tool/bench:__pkg__",
    ],
)

shared_library(
    name = "libdat2.so.2",
    srcs = [
        "catalog.cc",
        "catalog.h",
        "dat1_entry.h",
        "dispatch.h",
        "extension_calls.cc",
        "foreign_providers.cc",
        "foreign_providers.h",
        "forwarded_calls.cc",
        "hooking.cc",
        "hooking.h",
        "open_ias.cc",
        "open_ias.h",
        "open_log.cc",
        "open_log.h",
        "registry_calls.cc",
    ],
    version_script = "libdat2.lds",
    visibility = ["//visibility:public"],
    deps = [
        ":conf_file",
        ":dat_conf",
        ":provider_support",
        ":strerror",
        "//dapl/hooks",
        "//dapl/tagged:calls",
    ],
)

cc_library(
    name = "strerror",
    srcs = ["strerror.cc"],
    visibility = ["//dapl/hooks:__pkg__"],
    deps = ["//include:dat2"],
    alwayslink = True,
)

# Depend on this to link against libdat2.so.2 and to find it at run time.
cc_library(
    name = "dat2",
    srcs = [":libdat2.so.2"],
    visibility = ["//visibility:public"],
    deps = [
        "//include:dat2",
        "//include/dapple:tagged",
    ],
)

# What it takes to offer Dapple's provider, from this registry or to another.
cc_library(
    name = "provider_support",
    hdrs = [
        "boundary.h",
        "built_in_choice.h",
        "ia_handle.h",
    ],
    visibility = ["//dapl/plugin:__pkg__"],
    deps = [
        ":report",
        "//adapter",
        "//base",
        "//dapl:provider",
        "//dapl/core",
    ],
)

cc_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    deps = ["//base"],
)

cc_library(
    name = "conf_file",
    srcs = ["conf_file.cc"],
    hdrs = ["conf_file.h"],
    visibility = ["//tool:__subpackages__"],
    deps = [
        ":dat_conf",
        ":report",
        "//base",
    ],
)

cc_library(
    name = "dat_conf",
    srcs = ["dat_conf.cc"],
    hdrs = ["dat_conf.h"],
    deps = [
        "//base",
        "//include:dat2",
    ],
)

cc_test(
    name = "dat_conf_test",
    size = "small",
    srcs = ["dat_conf_test.cc"],
    deps = [
        ":dat_conf",
        "//test:doctest_main",
    ],
)

cc_library(
    name = "dat_conf_fuzz",
    srcs = ["dat_conf_fuzz.cc"],
    tags = ["fuzz"],
    deps = [
        ":dat_conf",
        "//include:dat2",
    ],
)

cc_binary(
    name = "libtest_provider.so",
    testonly = True,
    srcs = [
        "ia_handle.h",
        "test_provider.cc",
    ],
    linkshared = True,
    deps = ["//include:dat2"],
)

cc_test(
    name = "registry_test",
    size = "small",
    srcs = [
        "ia_handle.h",
        "registry_test.cc",
    ],
    data = [":libtest_provider.so"],
    deps = [
        ":dat2",
        "//adapter",
        "//base",
        "//test:doctest_main",
    ],
)

sh_test(
    name = "exports_test",
    size = "small",
    srcs = ["exports_test.sh"],
    args = [
        "$(location :libdat2.so.2)",
        "$(location //dapl/plugin:libdapple.so.2)",
        "$(locations //include:dat2_files)",
        "$(locations //include/dapple:files)",
    ],
    data = [
        ":libdat2.so.2",
        "//dapl/plugin:libdapple.so.2",
        "//include:dat2_files",
        "//include/dapple:files",
    ],
)
