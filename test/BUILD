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

exports_files(
    ["ordinary_user"],
    visibility = ["//test:__subpackages__"],
)
