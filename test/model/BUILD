sh_test(
    name = "model_test",
    srcs = ["check.py"],
    data = glob(["*.pml"]),
    tags = ["no-sanitizer"],
)
