# Hosts with several networks, as users have them. Each test makes its own namespaces.

[
    cc_binary(
        name = name,
        testonly = True,
        srcs = ["rank.c"],
        linkopts = ["-pthread"],
        local_defines = defines,
        tags = ["no-sanitizer"],
        deps = [library],
    )
    for name, defines, library in [
        ("rank", [], "//dapl/registry:dat2"),
        (
            "rank_dat1",
            ["DAT1"],
            "//dapl/dat1:dat",
        ),
    ]
]

cc_binary(
    name = "as_nfs.so",
    testonly = True,
    srcs = ["as_nfs.c"],
    linkshared = True,
    tags = ["no-sanitizer"],
)

[
    sh_test(
        name = name,
        srcs = [name + ".py"],
        data = [
            "hosts.py",
            ":as_nfs.so",
            ":rank",
            ":rank_dat1",
            "//tool:dapple",
        ],
        tags = ["no-sanitizer"],
    )
    for name in [
        "addresses_test",
        "failures_test",
        "jobs_test",
        "remote_doctor_test",
    ]
]
