# The tests run the compiler themselves, with their own flags, so sanitizers add nothing.

sh_test(
    name = "abi_test",
    size = "small",
    srcs = ["abi_test.py"],
    data = [
        "probe.h",
        "//include:dat2_files",
    ],
    tags = ["no-sanitizer"],
)

sh_test(
    name = "dat1_abi_test",
    size = "small",
    srcs = ["dat1_abi_test.py"],
    data = [
        "dat1_abi.txt",
        "//include:dat_files",
    ],
    tags = ["no-sanitizer"],
)

sh_test(
    name = "standalone_test",
    size = "small",
    srcs = ["standalone_test.sh"],
    data = [
        "dat1_usage.c",
        "usage.c",
        "//include:dat2_files",
        "//include:dat_files",
    ],
    tags = ["no-sanitizer"],
)

# usage.c does not compile against Debian's headers, so this shows that //include:dat2 hides them.
cc_library(
    name = "usage",
    testonly = True,
    srcs = ["usage.c"],
    tags = ["no-sanitizer"],
    deps = ["//include:dat2"],
)
