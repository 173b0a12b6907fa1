# Marks the package of the .bzl files.

config_setting(
    name = "separate",
    define_values = {"units": "separate"},
    visibility = ["//visibility:public"],
)
