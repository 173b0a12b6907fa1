cc_binary(
    name = "registered_memory.so",
    srcs = ["registered_memory.c"],
    linkopts = ["-pthread"],
    linkshared = True,
    visibility = ["//test:__subpackages__"],
    deps = ["//include/dapple:hook"],
)
