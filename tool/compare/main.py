"""Runs Dapple and each peer in turn on the same work.

A ratio is Dapple's figure divided by the best peer's: the median over pairs of runs, then the
range. Latencies are means, one way. The exit status is 1 if a run failed, and ignores the targets.
"""

import argparse
import os
import platform
import sys
import textwrap
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from charts import draw
from contenders import Failed, Rig, Unavailable
from libraries import Libraries, find_libraries
from results import Result, compare
from row import Row
from rows import all_rows
from tables import HEADING, describe, markdown, surroundings, write_figures


def select(patterns: Sequence[str], libraries: Libraries) -> list[Row]:
    rows = list(all_rows(libraries))
    if not patterns:
        return [row for row in rows if row.by_default]
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for row in rows):
            raise ValueError(f"no row matches {pattern!r}; --list names them")
    return [row for row in rows if any(fnmatchcase(row.name, pattern) for pattern in patterns)]


def choose_cpus(given: str | None) -> tuple[int, int]:
    allowed = sorted(os.sched_getaffinity(0))
    cpus = [int(cpu) for cpu in given.split(",")] if given else allowed[:2]
    if len(cpus) != 2 or len(set(cpus) & set(allowed)) != 2:
        raise ValueError(f"two different CPUs are needed, out of {allowed}")
    return cpus[0], cpus[1]


def processor_name(cpuinfo: str) -> str:
    """A virtual machine may give only the brand, and then the numbers tell the generation."""
    pairs = (line.partition(":") for line in cpuinfo.splitlines())
    facts = {key.strip(): value.strip() for key, _, value in pairs}
    if not {"model name", "cpu family", "model"} <= facts.keys():
        return platform.machine()
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        prog="scripts/compare", description=__doc__,
        epilog="example: scripts/compare --main-peer --pairs 3 shm-latency 'evd-*'")
    add = result.add_argument
    add("rows", nargs="*", metavar="ROW",
        help="names or patterns; the default is all but 'sweep-*' and 'verbs-*'")
    add("--list", action="store_true", help="name the rows")
    add("--pairs", type=int, default=7, help="pairs of runs for each ratio (%(default)s)")
    add("--seconds", type=float, default=0.1, help="the time of each run (%(default)s)")
    add("--cpus", metavar="A,B", help="the two CPUs to use (the first two)")
    add("--main-peer", action="store_true", help="run only each row's first comparison")
    add("--charts", type=Path, metavar="DIR", help="draw SVG charts there")
    add("--markdown", type=Path, metavar="FILE",
        help="write the tables to a new file, or in place of those in the manual's page")
    return result


def measure_rows(rows: Sequence[Row], rig: Rig, pairs: int,
                 main_only: bool) -> tuple[list[Result], bool]:
    """Prints each result as it comes. Also says whether any run failed."""
    results: list[Result] = []
    failed = False

    def complain(row: Row, reason: Failed) -> None:
        nonlocal failed
        skipped = isinstance(reason, Unavailable)
        failed = failed or not skipped
        print(f"{row.name:<31} {'skipped' if skipped else 'FAILED'}: {reason}", flush=True)

    for row in rows:
        comparisons = row.comparisons[:1] if main_only else row.comparisons
        try:
            for result in compare(row, comparisons, rig, pairs, partial(complain, row)):
                results.append(result)
                print(describe(result), flush=True)
        except Failed as reason:
            complain(row, reason)
    return results, failed


def main(bazel_bin: str, conda: str, arguments: Sequence[str]) -> int:
    options = parser().parse_args(arguments)
    try:
        if options.list:
            print("\n".join(row.name for row in select(options.rows or ["*"], Libraries())))
            return 0
        if options.pairs < 1 or not options.seconds > 0:
            raise ValueError("--pairs and --seconds must be positive")
        libraries = find_libraries(Path(conda))
        rows = select(options.rows, libraries)
        rig = Rig(Path(bazel_bin), choose_cpus(options.cpus), options.seconds)
        # A mistake in these must show now, and not after minutes of measuring.
        if options.charts:
            options.charts.mkdir(parents=True, exist_ok=True)
        if options.markdown:
            options.markdown.parent.mkdir(parents=True, exist_ok=True)
            surroundings(options.markdown)
    except (ValueError, OSError) as error:
        parser().error(str(error))

    processor = processor_name(Path("/proc/cpuinfo").read_text())
    preamble = textwrap.fill(f"Processor: {processor}. {libraries.describe()} Each ratio is of "
                             f"{options.pairs} pairs of runs of {options.seconds:g} s.", 100,
                             break_on_hyphens=False)
    print(f"{preamble}\n\n{HEADING}", flush=True)
    results, failed = measure_rows(rows, rig, options.pairs, options.main_peer)
    if options.charts:
        draw(results, options.charts, processor)
    if options.markdown:
        write_figures(options.markdown, markdown(results, preamble))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
