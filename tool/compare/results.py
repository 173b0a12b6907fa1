"""Runs a row's contenders in turn, and sums up the pairs."""

from dataclasses import dataclass
from statistics import median

from contenders import Rig
from rows import Peer, Row


@dataclass(frozen=True)
class Result:
    """Figures in the row's unit. Those at one index were taken one right after the other."""

    row: Row
    ours: list[float]
    peer: Peer | None
    theirs: list[float]

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs)]

    @property
    def target(self) -> float | None:
        return self.peer.target if self.peer else self.row.limit

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        figure = median(self.ratios if self.peer else self.ours)
        return figure >= self.target if self.row.unit.more_is_better else figure <= self.target


def compare(row: Row, peer: Peer | None, rig: Rig, pairs: int) -> Result:
    """A shared host's speed drifts within minutes, so only neighbouring runs are compared."""
    result = Result(row, [], peer, [])
    turns = [(row.measure, result.ours)] + ([(peer.measure, result.theirs)] if peer else [])
    for _ in range(1 if row.exact else pairs):
        for measure, figures in turns:
            figures.append(row.unit.convert(measure(rig)))
        turns.reverse()  # so that neither always runs in the other's wake
    return result


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
