"""Writes results as lines for a terminal, and as the manual's Markdown."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from results import Result

LINE = "{:<31} {:>13}  {:<34} {:>8}  {:>6} {:<15} {}"
HEADING = LINE.format("row", "Dapple", "peer", "", "ratio", "(range)", "target")
BEGIN, END = "<!-- scripts/compare --markdown writes from here -->", "<!-- to here -->"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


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


def markdown_line(result: Result, opens_row: bool) -> str:
    row, ratios = result.row, result.ratios
    ours, against, goal = ["", "", ""], ["", ""], ""
    if opens_row:
        ours = [f"`{row.name}`", row.work, f"{number(median(result.ours))} {row.unit.name}"]
    if result.peer:
        against = [f"{result.peer.name}: {number(median(result.theirs))}",
                   f"{number(median(ratios))} ({number(min(ratios))}–{number(max(ratios))})"]
    if result.target is not None:
        goal = (f"at {'least' if row.unit.more_is_better else 'most'} {result.target:g}"
                f"{'' if result.met else ': **missed**'}")
    return f"| {' | '.join([*ours, *against, goal])} |"


def markdown(results: Sequence[Result], preamble: str) -> str:
    """A table for each run of rows whose names begin with the same word."""
    lines, previous = [preamble], ""
    for result in results:
        name = result.row.name
        if name.split("-")[0] != previous.split("-")[0]:
            lines += ["", "| Row | Work | Dapple | Peer | Ratio | Goal |", "|---" * 6 + "|"]
        lines.append(markdown_line(result, name != previous))
        previous = name
    return "\n".join(lines)


def surroundings(page: Path) -> tuple[str, str]:
    """What a page has before and after its figures. Nothing, if it does not exist yet."""
    if not page.exists():
        return "", "\n"
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} needs the lines {BEGIN} and {END}")
    return before, after


def write_figures(page: Path, figures: str) -> None:
    before, after = surroundings(page)
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n\n{END}{after}", encoding="utf-8")
