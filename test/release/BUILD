LIBRARIES = [
    "//dapl/dat1:libdat.so.1",
    "//dapl/plugin:libdapple.so.2",
    "//dapl/registry:libdat2.so.2",
]

MODULES = [
    "baseline.py",
    "interface.py",
]

sh_test(
    name = "check_abi",
    size = "small",
    srcs = ["check_abi.py"],
    args = ["$(location %s)" % library for library in LIBRARIES],
    data = LIBRARIES + MODULES + glob(["released/*"]) + [
        "//include:dat2_files",
        "//include:dat_files",
        "//include/dapple:files",
    ],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
    tags = ["no-sanitizer"],
)

sh_test(
    name = "check_abi_test",
    size = "small",
    srcs = ["check_abi_test.py"],
    data = MODULES + ["check_abi.py"],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
    tags = ["no-sanitizer"],
)
