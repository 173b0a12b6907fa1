"""Draws results as SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from statistics import median

from results import Result

WIDTH = 900
OURS, THEIRS, GRID = "#0b6bcb", "#c2570c", "#d8dce0"


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(words)}</text>")


def line(points: Sequence[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def document(title: str, height: float, shapes: Sequence[str]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<g font-weight="bold">{text(WIDTH / 2, 24, title, "middle")}</g>',
        *shapes,
        "</svg>\n"])


def advantage_chart(results: Sequence[Result], processor: str) -> str:
    """A bar a result, to the right if Dapple is ahead. One large gain would flatten the rest on
    a linear axis, so it is logarithmic."""
    left, right, top, pitch = 500, WIDTH - 60, 44, 26
    gains = [[r if result.row.unit.more_is_better else 1 / r for r in result.ratios]
             for result in results]
    extent = [1.0, 2.0, *(value for gain in gains for value in gain)]
    bottom = top + pitch * len(results)

    def x_of(gain: float) -> float:
        return left + (right - left) * math.log(gain / min(extent), max(extent) / min(extent))

    level = x_of(1)
    shapes = []
    for index, (result, gain) in enumerate(zip(results, gains)):
        assert result.peer
        y = top + pitch * (index + 0.5)
        low, middle, high = map(x_of, (min(gain), median(gain), max(gain)))
        shapes += [text(left - 10, y + 4, f"{result.row.name}, against {result.peer.name}", "end"),
                   line([(level, y), (middle, y)], OURS, 16), line([(low, y), (high, y)], "#222"),
                   text(max(high, level) + 6, y + 4, f"{median(gain):.2f}x")]
    shapes += [line([(level, top), (level, bottom)], THEIRS),
               text(level, bottom + 16, "level", "middle", THEIRS)]
    title = f"Dapple's speed over the peer's on {processor}: median and range, log scale"
    return document(title, bottom + 30, shapes)


def size_label(size: int) -> str:
    return next(f"{size >> shift} {unit}" for shift, unit in ((20, "MiB"), (10, "KiB"), (0, "B"))
                if size >> shift)


def sweep_chart(curve: str, points: dict[int, Result]) -> str:
    """Dapple and the peer against message size. Both axes are logarithmic."""
    left, right, top, bottom = 80, WIDTH - 40, 64, 380
    first = next(iter(points.values()))
    names = {result.peer.name for result in points.values() if result.peer}
    peer = names.pop() if len(names) == 1 else "the best peer at each size"
    series = [("Dapple", OURS, {size: median(r.ours) for size, r in points.items()}),
              (peer, THEIRS, {size: median(r.theirs) for size, r in points.items()})]
    logs = [math.log10(value) for _, _, values in series for value in values.values()]
    decades = range(math.floor(min(logs)), math.floor(max(logs)) + 2)

    def x_of(size: int) -> float:
        span = math.log2(max(points) / min(points)) or 1
        return left + (right - left) * math.log2(size / min(points)) / span

    def y_of(value: float) -> float:
        return bottom - (bottom - top) * (math.log10(value) - decades[0]) / (len(decades) - 1)

    shapes = []
    for value in (10.0**decade for decade in decades):
        shapes += [line([(left, y_of(value)), (right, y_of(value))], GRID),
                   text(left - 8, y_of(value) + 4, f"{value:,g}", "end")]
    for size in sorted(points)[::2]:
        shapes += [line([(x_of(size), top), (x_of(size), bottom)], GRID),
                   text(x_of(size), bottom + 20, size_label(size), "middle")]
    for index, (name, colour, values) in enumerate(series):
        spots = [(x_of(size), y_of(value)) for size, value in sorted(values.items())]
        shapes += [line(spots, colour, 2), text(left + 80 * index, top - 12, name, colour=colour)]
        shapes += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in spots]
    unit = first.row.unit
    better = "higher" if unit.more_is_better else "lower"
    return document(f"{curve}, in {unit.name}: {better} is better", bottom + 40, shapes)


def draw(results: Sequence[Result], folder: Path, processor: str) -> None:
    """Writes summary.svg for the headline rows' comparisons with a target, and a file a sweep."""
    sweeps: dict[str, dict[int, Result]] = defaultdict(dict)
    summary = []
    for result in results:
        if result.row.sweep:
            curve, size = result.row.sweep
            sweeps[curve][size] = result
        elif result.row.is_headline and result.peer and result.target:
            summary.append(result)
    if summary:
        (folder / "summary.svg").write_text(advantage_chart(summary, processor))
    for curve, points in sweeps.items():
        (folder / f"{curve}.svg").write_text(sweep_chart(curve, points))
