#!/usr/bin/python3
"""Fails if anything in test/release/released has changed or gone. Run it at the repository's root."""

import argparse
import os
import sys
from pathlib import Path

import baseline


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="*", type=Path, metavar="LIBRARY")
    parser.add_argument("--record", action="store_true", help="if it passes, add what is new")
    options = parser.parse_args()

    # `bazel run` names the source tree in this variable.
    folder = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."), baseline.RELEASED)
    released = baseline.read(folder)
    now = baseline.current(Path("include"), options.libraries)
    faults = [f"{name}: {fault}" for name, facts in released.items()
              for fault in baseline.breaks(facts, now.get(name, {}))]
    if faults:
        print(*faults, "Released programs rely on these. Add, but do not change.", sep="\n")
        return 1
    if options.record:
        baseline.write(folder, now)
    elif not released:
        print(f"{folder} has no baseline")
        return 1
    kept, total = (sum(map(len, x.values())) for x in (released, now))
    print(f"All {kept} released facts hold, and {total - kept} are new.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
