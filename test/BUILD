cc_library(
    name = "doctest_main",
    testonly = True,
    srcs = ["doctest_main.cc"],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "surroundings",
    testonly = True,
    hdrs = ["surroundings.h"],
    visibility = ["//visibility:public"],
)

cc_library(
    name = "census",
    testonly = True,
    hdrs = ["census.h"],
    visibility = ["//test:__subpackages__"],
)

# It replaces clock_gettime, as the sanitizers do, so its users cannot run under them.
cc_library(
    name = "stopped_clock",
    testonly = True,
    srcs = ["stopped_clock.cc"],
    hdrs = ["stopped_clock.h"],
    tags = ["no-sanitizer"],
    visibility = ["//test:__subpackages__"],
    deps = ["//dapl/registry:dat2"],
    alwayslink = True,
)

exports_files(
    ["ordinary_user"],
    visibility = ["//test:__subpackages__"],
)
