cc_library(
    name = "doctest_main",
    testonly = True,
    srcs = ["doctest_main.cc"],
    visibility = ["//visibility:public"],
)
