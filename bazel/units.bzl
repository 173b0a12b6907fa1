"""C++ rules that compile each target's sources as one unit.

Most of a source's compile time goes to the standard library's headers and templates, so this makes
a full build several times faster. The price is that a target's sources cannot give one name to two
things in their unnamed namespaces. `--config=separate` compiles each file by itself.
"""

# For targets on the data path. g++ gives each unit one allowance for inlining, and a large unit
# spends it before it comes to the small helpers there.
INLINE_FREELY = ["--param=inline-unit-growth=400"]

def _in_one_unit(rule, name, srcs, deps, kwargs):
    sources = [file for file in srcs if file.endswith(".cc")]
    if len(sources) < 2:
        rule(name = name, srcs = srcs, deps = deps, **kwargs)
        return
    unit = name + ".unit.cc"
    paths = ["%s/%s" % (native.package_name(), file) for file in sources]
    native.genrule(
        name = name + ".unit",
        outs = [unit],
        cmd = "printf '#include \"%%s\"\\n' %s >$@" % " ".join(paths),
    )
    native.cc_library(name = name + ".sources", textual_hdrs = sources)
    rule(
        name = name,
        srcs = [file for file in srcs if file not in sources] + select({
            str(Label("//bazel:separate")): sources,
            "//conditions:default": [unit],
        }),
        deps = deps + [name + ".sources"],
        **kwargs
    )

def cc_binary(name, srcs = [], deps = [], **kwargs):
    _in_one_unit(native.cc_binary, name, srcs, deps, kwargs)

def cc_library(name, srcs = [], deps = [], **kwargs):
    _in_one_unit(native.cc_library, name, srcs, deps, kwargs)

def cc_test(name, srcs = [], deps = [], **kwargs):
    _in_one_unit(native.cc_test, name, srcs, deps, kwargs)
