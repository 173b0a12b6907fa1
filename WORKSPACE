workspace(name = "dapple")

load("//bazel:stand_ins.bzl", "offline_stand_ins")

offline_stand_ins()
