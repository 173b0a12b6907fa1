"""Stand-in for bazel_skylib, with which Bazel's Java toolchains list their .bzl files."""

def bzl_library(name, **_attrs):
    native.filegroup(name = name)
