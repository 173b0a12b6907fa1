"""Builds Dapple's binaries for another workspace, which does not read our .bazelrc."""

# As in .bazelrc, but for its warnings. test/install fails if the two differ.
_OPTIONS = {
    "compilation_mode": "opt",
    "conlyopt": [],
    "copt": [
        "-fvisibility=hidden",
        "-fomit-frame-pointer",
        "-fno-plt",
        "-fno-tree-slp-vectorize",
    ],
    "cxxopt": [
        "-std=c++20",
        "-fvisibility-inlines-hidden",
    ],
    "force_pic": True,
    "linkopt": [],
}

_SETTINGS = {"//command_line_option:" + name: value for name, value in _OPTIONS.items()}

def _own_options_impl(_settings, _attr):
    return _SETTINGS

_own_options = transition(
    implementation = _own_options_impl,
    inputs = [],
    outputs = _SETTINGS.keys(),
)

def _with_own_options_impl(context):
    # A copy, since Bazel gets the run path wrong for a library in another configuration's folder.
    copy = context.actions.declare_file(context.label.name)
    context.actions.run_shell(
        inputs = [context.file.binary],
        outputs = [copy],
        command = 'cp "$1" "$2"',
        arguments = [context.file.binary.path, copy.path],
    )
    return [DefaultInfo(files = depset([copy]))]

with_own_options = rule(
    doc = "The file that `binary` makes with Dapple's compiler options, in place of the build's.",
    implementation = _with_own_options_impl,
    attrs = {
        "binary": attr.label(allow_single_file = True, cfg = _own_options, mandatory = True),
        "_allowlist_function_transition": attr.label(
            default = "@bazel_tools//tools/allowlists/function_transition_allowlist",
        ),
    },
)
