# Makes this folder a package, so that defs.bzl can be loaded.
