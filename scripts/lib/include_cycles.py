"""Fails if modules include each other, directly or not. A module is x.h with x.cc.

Bazel's visibility keeps packages in order. This does the same for the files inside one.

usage: include_cycles.py FILE...
"""

import graphlib
import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


def module_of(path: str) -> str:
    return str(Path(path).with_suffix(""))


def main(files: list[str]) -> int:
    graph: dict[str, set[str]] = {}
    for file in files:
        module = module_of(file)
        included = set(map(module_of, INCLUDE.findall(Path(file).read_text())))
        graph.setdefault(module, set()).update(included - {module})
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        print("include cycle:", " -> ".join(reversed(error.args[1])), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
