"""Runs Dapple and each peer in turn on the same work.

A ratio is Dapple's figure divided by the peer's: the median over pairs of runs, then the range.
Latencies are means, one way. The exit status is 1 if a run failed, and ignores the targets.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median

from charts import draw
from contenders import Failed, Rig, Unavailable
from results import Result, compare, number
from rows import Peer, Row, all_rows

LINE = "{:<29} {:>13}  {:<20} {:>8}  {:>6} {:<15} {}"


def select(patterns: Sequence[str]) -> list[Row]:
    rows = list(all_rows())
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


def describe(result: Result) -> str:
    unit, ratios = result.row.unit, result.ratios
    against = ["", "", "", ""]
    if result.peer:
        against = [result.peer.name, number(median(result.theirs)), number(median(ratios)),
                   f"({number(min(ratios))}-{number(max(ratios))})"]
    verdict = ""
    if result.target is not None:
        verdict = (f"{'>=' if unit.more_is_better else '<='} {result.target:g} "
                   f"{'met' if result.met else 'MISSED'}")
    ours = f"{number(median(result.ours))} {unit.name}"
    return LINE.format(result.row.name, ours, *against, verdict).rstrip()


def peers_of(row: Row, main_only: bool) -> Sequence[Peer | None]:
    return (row.peers[:1] if main_only else row.peers) or [None]


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(
        prog="scripts/compare", description=__doc__,
        epilog="example: scripts/compare --main-peer --pairs 3 shm-latency 'evd-*'")
    add = result.add_argument
    add("rows", nargs="*", metavar="ROW",
        help="names or patterns; the default is all but 'sweep-*' and 'verbs-*'")
    add("--list", action="store_true", help="name the rows")
    add("--pairs", type=int, default=5, help="pairs of runs for each ratio (%(default)s)")
    add("--seconds", type=float, default=0.3, help="the time of each run (%(default)s)")
    add("--cpus", metavar="A,B", help="the two CPUs to use (the first two)")
    add("--main-peer", action="store_true", help="run only each row's first peer")
    add("--charts", type=Path, metavar="DIR", help="draw SVG charts there")
    return result


def main(bazel_bin: str, arguments: Sequence[str]) -> int:
    options = parser().parse_args(arguments)
    try:
        rows = select(options.rows or (["*"] if options.list else []))
        if options.list:
            print("\n".join(row.name for row in rows))
            return 0
        if options.pairs < 1 or not options.seconds > 0:
            raise ValueError("--pairs and --seconds must be positive")
        rig = Rig(Path(bazel_bin), choose_cpus(options.cpus), options.seconds)
        if options.charts:
            options.charts.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser().error(str(error))

    print(LINE.format("row", "Dapple", "peer", "", "ratio", "(range)", "target"))
    results, status = [], 0
    for row in rows:
        for peer in peers_of(row, options.main_peer):
            try:
                results.append(compare(row, peer, rig, options.pairs))
                print(describe(results[-1]), flush=True)
            except Unavailable as reason:
                print(f"{row.name:<29} skipped: {reason}", flush=True)
            except Failed as reason:
                print(f"{row.name:<29} FAILED: {reason}", flush=True)
                status = 1
    if options.charts:
        draw(results, options.charts)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
