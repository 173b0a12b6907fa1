filegroup(
    name = "share",
    srcs = glob(["*/*"]),
    visibility = ["//tool:__pkg__"],
)
