"""A gcc that takes Dapple's object files from the checkout's build, and compiles all else.

Bazel's own caches cannot do this for another workspace, where each file has another path. The
sources are a copy of the checkout's, so an object is the same if the options are; if they are not,
this fails. Where paths differ, the real preprocessor looks for each header. All is really linked.

`--prepare FOLDER EXECUTION_ROOT` reads the output of `bazel aquery`, and makes FOLDER/gcc.
"""

import json
import os
import re
import shlex
import sys

TAKE_A_PATH = ("-o", "-c", "-MF", "-iquote", "-isystem")


def value(arguments: list[str], option: str) -> str:
    return arguments[arguments.index(option) + 1]


def object_name(arguments: list[str]) -> str:
    """The same in every workspace and configuration."""
    return re.sub(r"^bazel-out/[^/]+/bin/(external/dapple/)?", "", value(arguments, "-o"))


def code_options(arguments: list[str]) -> list[str]:
    return [word for before, word in zip(["", *arguments], arguments)
            if before not in TAKE_A_PATH and word not in TAKE_A_PATH
            and not word.startswith(("-W", "-frandom-seed="))]


def prepare(folder: str, execution_root: str) -> None:
    for action in json.load(sys.stdin)["actions"]:
        arguments = action["arguments"][1:]
        record = os.path.join(folder, object_name(arguments) + ".json")
        os.makedirs(os.path.dirname(record), exist_ok=True)
        with open(record, "w") as file:
            json.dump([execution_root, arguments], file)
    command = shlex.join([sys.executable, "-IS", os.path.abspath(__file__), folder])
    with open(os.path.join(folder, "gcc"), "w") as file:
        file.write(f'#!/bin/sh\ncase "$*" in *_objs/*" -c "*) exec {command} "$@"; esac\n'
                   'exec gcc "$@"\n')
        os.fchmod(file.fileno(), 0o755)


def copy(source: str, destination: str) -> None:
    with open(source, "rb") as reader, open(destination, "wb") as writer:
        writer.write(reader.read())


def compile_or_reuse(folder: str, arguments: list[str]) -> None:
    record = os.path.join(folder, object_name(arguments) + ".json")
    if os.path.exists(record):
        with open(record) as file:
            root, first = json.load(file)
        if code_options(arguments) != code_options(first):
            sys.exit(f"The options are {code_options(arguments)}, not {code_options(first)}")
        copy(os.path.join(root, value(first, "-o")), value(arguments, "-o"))
        if arguments == first:
            return copy(os.path.join(root, value(first, "-MF")), value(arguments, "-MF"))
        # Only list the headers, which Bazel then checks against those that were declared.
        at = arguments.index("-o")
        arguments[at:at + 2] = ["-M", "-fdirectives-only"]
        arguments.remove("-MD")
    os.execvp("gcc", ["gcc", *arguments])


if __name__ == "__main__":
    if sys.argv[1] == "--prepare":
        prepare(*sys.argv[2:])
    else:
        compile_or_reuse(sys.argv[1], sys.argv[2:])
