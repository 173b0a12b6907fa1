"""Stand-in for rules_python, for targets that Bazel's own packages define and nothing here uses."""

def _nothing(name, **_attrs):
    native.filegroup(name = name)

py_binary = _nothing
py_runtime_pair = _nothing
py_test = _nothing
