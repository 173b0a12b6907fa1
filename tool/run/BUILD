cc_library(
    name = "run",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    copts = ["-O0"],
    data = [
        ":libdapple-run.so",
        "//dapl/dat1:libdat.so.1",
    ],
    visibility = ["//tool:__pkg__"],
    deps = [
        "//base",
        "//tool/cli",
        "//tool/inspect:mistakes",
        "//tool/support",
    ],
)

cc_binary(
    name = "libdapple-run.so",
    srcs = ["redirect.c"],
    # Whatever the build's options are, dlopen() must end in a jump.
    copts = [
        "-O2",
        "-fno-sanitize=all",
    ],
    linkopts = [
        "-ldl",
        "-Wl,--as-needed",  # Bazel would add the C++ library
        "-Wl,-soname,libdapple-run.so",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
)
