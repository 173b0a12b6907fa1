"""What a row of the comparison is made of."""

from collections.abc import Callable
from dataclasses import dataclass

from contenders import Contender

MIB = 1 << 20


@dataclass(frozen=True)
class Unit:
    name: str
    convert: Callable[[float], float]  # from a contender's figure
    more_is_better: bool


MICROSECONDS = Unit("us", lambda rate: 1e6 / rate, False)
MILLIONS = Unit("M/s", lambda rate: rate / 1e6, True)


def mebibytes(size: int) -> Unit:
    return Unit("MiB/s", lambda rate: rate * size / MIB, True)


def cost(name: str) -> Unit:
    return Unit(name, float, False)


@dataclass(frozen=True)
class Peer:
    name: str
    measure: Contender


@dataclass(frozen=True)
class Comparison:
    """Dapple against the best of some peers. If there are several, their figures are speeds."""

    peers: tuple[Peer, ...]
    target: float | None = None  # for Dapple's figure divided by that peer's


def against(name: str, measure: Contender, target: float | None = None) -> Comparison:
    return Comparison((Peer(name, measure),), target)


@dataclass(frozen=True)
class Row:
    name: str
    work: str  # in words, for the manual
    unit: Unit
    measure: Contender
    comparisons: tuple[Comparison, ...] = ()
    limit: float | None = None  # for Dapple's own figure, in a row with no peer
    exact: bool = False  # one run is enough
    sweep: tuple[str, int] | None = None  # the curve that it is a point of, and the size
    by_default: bool = True
    is_headline: bool = False  # it is in the summary chart
