"""Stand-ins for the repositories that Bazel would download, so that a build can be offline."""

def _stand_in_impl(context):
    folder = context.path(Label("//bazel:BUILD")).dirname.get_child(context.name)
    for entry in folder.readdir():
        context.symlink(entry, entry.basename)

_stand_in = repository_rule(implementation = _stand_in_impl, local = True)

# buildifier: disable=unnamed-macro
def offline_stand_ins():
    """Defines those of them that the workspace has not defined by now."""
    names = ["remote_coverage_tools", "rules_cc", "rules_java"]
    if native.bazel_version.startswith("7."):
        names += ["bazel_skylib", "rules_python"]
    for name in names:
        if not native.existing_rule(name):
            _stand_in(name = name)
