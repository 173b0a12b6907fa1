cc_library(
    name = "cli",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    # Optimising CLI11 takes long, and gains nothing.
    copts = ["-O0"],
    visibility = ["//tool:__subpackages__"],
    deps = [
        "//base",
        "//tool/support",
    ],
)
