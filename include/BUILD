filegroup(
    name = "dat2_files",
    srcs = glob(["dat2/*.h"]),
    visibility = ["//visibility:public"],
)

cc_library(
    name = "dat2",
    hdrs = [":dat2_files"],
    # Searched before the system's directories, where libdapl-dev has headers of the same names.
    includes = ["."],
    visibility = ["//visibility:public"],
)

filegroup(
    name = "dat_files",
    srcs = glob(["dat/*.h"]),
    visibility = ["//visibility:public"],
)

cc_library(
    name = "dat",
    hdrs = [":dat_files"],
    includes = ["."],
    visibility = ["//visibility:public"],
)
