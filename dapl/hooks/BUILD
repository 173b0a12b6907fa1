load("//bazel:units.bzl", "cc_library")

COPTS = [
    # Programs pass flags that their enumerations do not list, and these must reach the provider.
    "-fno-sanitize=enum",
    # Hooks spend their time in locks and writes, and more would only slow the build.
    "-O1",
]

RULES = [
    "call.cc",
    "fault_rules.cc",
    "text.cc",
]

SOURCES = glob(
    ["*.cc"],
    exclude = RULES + ["*_fuzz.cc"],
)

# Each of these small files would spend most of its time on the same standard headers. Compiled as
# one, they take a third as long.
genrule(
    name = "joined",
    outs = ["joined.cc"],
    cmd = "printf '#include \"dapl/hooks/%s\"\\n' " + " ".join(SOURCES) + " >$@",
)

cc_library(
    name = "hooks",
    srcs = [":joined"],
    hdrs = ["hooks.h"],
    copts = COPTS,
    textual_hdrs = SOURCES + glob(
        ["*.h"],
        exclude = ["hooks.h"],
    ),
    visibility = [
        "//dapl/registry:__pkg__",
        "//tool/inspect:__pkg__",
    ],
    deps = [
        ":fault_rules",
        "//adapter",
        "//base",
        "//include/dapple:hook",
    ],
)

# The parser, with what it shares with the rest.
cc_library(
    name = "fault_rules",
    srcs = RULES,
    hdrs = [
        "call.h",
        "fault_rules.h",
        "text.h",
    ],
    copts = COPTS,
    textual_hdrs = ["call_list.inc"],
    visibility = ["//tool/inspect:__pkg__"],
    deps = [
        "//base",
        "//dapl/registry:strerror",
        "//include/dapple:hook",
    ],
)

cc_library(
    name = "fault_rules_fuzz",
    srcs = ["fault_rules_fuzz.cc"],
    tags = [
        "fuzz",
        "unoptimised",
    ],
    deps = [":fault_rules"],
)
