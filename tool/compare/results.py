"""Chooses a row's peers, runs them in turn with Dapple, and sums up the rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from contenders import Failed, Rig, Unavailable
from row import Comparison, Peer, Row

HEATS = 3

# Hears of a peer that gave no figure. The row goes on without it.
Complain = Callable[[Failed], None]


@dataclass(frozen=True)
class Result:
    """Figures in the row's unit. Those at one index were taken in one round."""

    row: Row
    ours: list[float]
    peer: Peer | None
    theirs: list[float]
    target: float | None

    @property
    def ratios(self) -> list[float]:
        return [ours / theirs for ours, theirs in zip(self.ours, self.theirs)]

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        figure = median(self.ratios if self.peer else self.ours)
        return figure >= self.target if self.row.unit.more_is_better else figure <= self.target


def run_rounds(peers: Sequence[Peer], rig: Rig, rounds: int,
               drop: Callable[[Peer, Failed], None]) -> dict[Peer, list[float]]:
    """A shared host's speed drifts within seconds, so all take turns."""
    figures: dict[Peer, list[float]] = {peer: [] for peer in peers}
    for index in range(rounds):
        # Every other round is backwards, so that none always runs in another's wake.
        for peer in list(figures)[::-1 if index % 2 else 1]:
            try:
                figures[peer].append(peer.measure(rig))
            except Failed as reason:
                drop(peer, reason)
                del figures[peer]
    return figures


def finalists(speeds: dict[Peer, list[float]]) -> list[Peer]:
    """The two best by median, less one whose every heat was slower than the other's median.

    The peer with the fastest heat stays too, since the host may have slowed its other heats.
    """
    ranked = sorted(speeds, key=lambda peer: median(speeds[peer]), reverse=True)
    fastest = max(speeds, key=lambda peer: max(speeds[peer]), default=None)
    return [peer for peer in ranked if peer is fastest or
            (peer in ranked[:2] and max(speeds[peer]) >= median(speeds[ranked[0]]))]


def compare(row: Row, comparisons: Sequence[Comparison], rig: Rig, rounds: int,
            complain: Complain) -> list[Result]:
    """A result for each comparison, against the peer that leaves Dapple the worst median ratio.

    Heats thin out the peers, and their figures are then thrown away: a lucky run that won a peer
    its place does not count for it again.
    """
    dapple = Peer("Dapple", row.measure)

    def drop(peer: Peer, reason: Failed) -> None:
        if peer is dapple:
            raise reason
        complain(type(reason)(f"{peer.name}: {reason}"))

    if not all(comparison.peers for comparison in comparisons):
        complain(Unavailable("a peer is not installed"))
    entrants = [peer for c in comparisons if len(c.peers) > 1 for peer in c.peers]
    heats = run_rounds(entrants, rig, HEATS, drop)
    fields = [finalists({peer: heats[peer] for peer in c.peers if peer in heats})
              if len(c.peers) > 1 else list(c.peers) for c in comparisons]
    # Dapple runs once for all, next to the first comparison's leader.
    peers = [peer for field in fields for peer in field]
    runs = run_rounds([*peers[:1], dapple, *peers[1:]], rig, 1 if row.exact else rounds, drop)
    figures = {peer: [row.unit.convert(figure) for figure in runs[peer]] for peer in runs}

    results = []
    worst = min if row.unit.more_is_better else max
    for comparison, field in zip(comparisons, fields):
        against = [Result(row, figures[dapple], peer, figures[peer], comparison.target)
                   for peer in field if peer in figures]
        if against:
            results.append(worst(against, key=lambda result: median(result.ratios)))
    return results or [Result(row, figures[dapple], None, [], row.limit)]
