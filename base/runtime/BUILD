# The sanitizers replace parts of the C++ runtime, so their builds share the program's.
config_setting(
    name = "shared",
    define_values = {"runtime": "shared"},
)

# Gives a binary a C++ runtime of its own, so that it needs only the C library. Programs bring old
# releases of libstdc++, or none. A shared library's version script must hide it.
cc_library(
    name = "runtime",
    srcs = [
        "aligned_new.cc",
        "unwinder.cc",
    ],
    # Before glibc 2.34, libstdc++ takes no locks unless libpthread came in with it.
    linkopts = [
        "-ldl",
        "-lpthread",
    ] + select({
        ":shared": [],
        "//conditions:default": [
            "-l:libstdc++.a",
            "-static-libgcc",
            "-Wl,--as-needed",  # Bazel adds the shared one after this
        ],
    }),
    visibility = [
        "//dapl:__subpackages__",
        "//tool:__pkg__",
    ],
    alwayslink = True,
)
