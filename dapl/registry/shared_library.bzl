"""How Dapple's shared libraries are linked."""

load("//bazel:units.bzl", "cc_binary")

def shared_library(name, version_script, deps, **kwargs):
    """A library whose soname is `name`, and which exports only what `version_script` lists."""
    cc_binary(
        name = name,
        linkopts = [
            "-Wl,-soname," + name,
            "-Wl,--version-script=$(location %s)" % version_script,
            "-Wl,-z,defs",
            # Service threads and freed handles point into the library, so dlclose must leave it.
            "-Wl,-z,nodelete",
            # Its calls to itself must not go to another DAT library in the same process.
            "-Wl,-Bsymbolic",
        ],
        linkshared = True,
        deps = deps + ["//base/runtime", version_script],
        **kwargs
    )
