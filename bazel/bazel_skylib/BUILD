# Makes this folder a package, so that bzl_library.bzl can be loaded.
