"""What is compared with what, and the targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from contenders import (WINDOW, Contender, Environment, baseline, bench, best_of, debian_events,
                        libfabric, per_second, ucx)
from instructions import dapple_instructions, debian_instructions

MIB = 1 << 20
SWEEP_SIZES = [1 << power for power in range(23)]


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
    target: float | None = None  # for Dapple's figure divided by this peer's


@dataclass(frozen=True)
class Row:
    name: str
    unit: Unit
    measure: Contender
    peers: tuple[Peer, ...] = ()
    limit: float | None = None  # for Dapple's own figure, in a row with no peer
    exact: bool = False  # one run is enough
    sweep: tuple[str, int] | None = None  # the curve that it is a point of, and the size
    by_default: bool = True


@dataclass(frozen=True)
class Transport:
    name: str
    ia: str
    env: Environment
    ucx_transports: str

    def latency(self, size: int, options: str = "") -> Contender:
        return per_second(bench(f"latency --ia={self.ia} --size={size} {options}", "mean_us",
                                self.env))

    def stream(self, size: int, options: str = "") -> Contender:
        return bench(f"bandwidth --ia={self.ia} --size={size} --window={WINDOW} {options}",
                     "messages_per_s", self.env)

    def ucx(self, test: str, size: int, target: float | None = None) -> Peer:
        return Peer(f"UCX {test}", ucx(test, size, self.ucx_transports), target)


SHM = Transport("shm", "dapple-shm", {}, "sm")
# Neither library may use process_vm_writev or process_vm_readv.
RINGS = Transport("rings", "dapple-shm", {"DAPPLE_SHM_DIRECT_COPY": "0"}, "posix,sysv")
TCP = Transport("tcp", "dapple-tcp", {"DAPPLE_TCP_INTERFACE": "lo"}, "tcp")


def event_rows() -> Iterator[Row]:
    for name, producers, target in (("evd-one-thread", 0, 3), ("evd-two-threads", 1, 15)):
        work = f"--producers={producers}"
        yield Row(name, MILLIONS, bench(f"events --ia={SHM.ia} {work}", "events_per_s", {}),
                  (Peer("Debian's DAPL", debian_events(work), target),
                   Peer("Boost.Lockfree queue", baseline("boost-queue", producers))))


def shared_memory_rows(link: Transport) -> Iterator[Row]:
    def target(ratio: float) -> float | None:
        return ratio if link is SHM else None

    def process_write(size: int, ratio: float | None = None) -> Peer:
        return Peer("process_vm_writev", baseline("process-write", size), ratio)

    yield Row(f"{link.name}-latency", MICROSECONDS, link.latency(8),
              (link.ucx("tag_lat", 8, target(0.8)), Peer("libfabric", libfabric("shm", 8)),
               Peer("a cache line", baseline("cache-line", 8))))
    yield Row(f"{link.name}-rate", MILLIONS, link.stream(8), (link.ucx("tag_bw", 8, target(1.5)),))
    for op in ("send", "write"):
        yield Row(f"{link.name}-{op}-1m", mebibytes(MIB), link.stream(MIB, f"--op={op}"),
                  (link.ucx("tag_bw", MIB, target(1.5)), process_write(MIB),
                   Peer("memcpy", baseline("memcpy", MIB))))
    yield Row(f"{link.name}-write-polled", MICROSECONDS, link.latency(8, "--op=write"),
              (Peer("Dapple's send", link.latency(8), target(1.25)),))
    yield Row(f"{link.name}-write-spinning", MICROSECONDS,
              link.latency(8, "--op=write --target=spins"),
              (process_write(8, target(1.25)),
               Peer("the same to a spinner", baseline("process-ping-pong", 8))))
    yield Row(f"{link.name}-write-sleeping", MICROSECONDS,
              link.latency(8, "--op=write --target=sleeps"), (process_write(8, target(1.25)),))


def tcp_rows() -> Iterator[Row]:
    rivals = best_of(ucx("tag_lat", 8, TCP.ucx_transports), libfabric("tcp", 8))
    yield Row("tcp-latency", MICROSECONDS, TCP.latency(8),
              (Peer("UCX or libfabric", rivals, 0.9),
               Peer("a bare socket", baseline("tcp-ping-pong", 8))))
    yield Row("tcp-rate", MILLIONS, TCP.stream(8), (TCP.ucx("tag_bw", 8, 2),))
    yield Row("tcp-send-1m", mebibytes(MIB), TCP.stream(MIB),
              (TCP.ucx("tag_bw", MIB, 1.1), Peer("a bare socket", baseline("tcp-stream", MIB))))


def idle_rows(link: Transport) -> Iterator[Row]:
    idle = f"idle --ia={link.ia} --connections=1000"
    yield Row(f"{link.name}-idle-latency", MICROSECONDS, link.latency(8, "--idle-endpoints=1000"),
              (Peer("no idle endpoints", link.latency(8), 1.5),))
    yield Row(f"{link.name}-idle-memory", cost("KiB"), bench(idle, "kib_per_connection", link.env),
              limit=64, exact=True)
    yield Row(f"{link.name}-idle-cpu", cost("%"), bench(idle, "cpu_percent", link.env), limit=1)


def thread_rows(link: Transport) -> Iterator[Row]:
    def ping_pongs(options: str) -> Contender:
        return bench(f"latency --ia={link.ia} --size=8 {options}", "messages_per_s", link.env)

    yield Row(f"{link.name}-two-threads", MILLIONS, ping_pongs("--threads=2"),
              (Peer("an IA each", ping_pongs("--threads=2 --ia-per-thread"), 0.9),
               Peer("one thread", ping_pongs("--threads=1"))))


def wait_rows(link: Transport) -> Iterator[Row]:
    """The longest of all the waits counts, so there is no median of several runs."""
    transfers = "--during=send,write,read --size=512M"
    for name, work in (("register", "--during=register --size=1G"), ("transfer", transfers),
                       ("transfer-shared-evd", f"{transfers} --share-evd"),
                       ("revoke", "--during=revoke")):
        yield Row(f"{link.name}-wait-{name}", cost("ms"),
                  bench(f"wait --ia={link.ia} {work}", "longest_ms", link.env), limit=20,
                  exact=True)


def sweep_rows(link: Transport) -> Iterator[Row]:
    for size in SWEEP_SIZES:
        curve = f"sweep-{link.name}-latency"
        yield Row(f"{curve}-{size}", MICROSECONDS, link.latency(size),
                  (link.ucx("tag_lat", size, 1),), sweep=(curve, size), by_default=False)
    for size in SWEEP_SIZES:
        curve = f"sweep-{link.name}-bandwidth"
        yield Row(f"{curve}-{size}", mebibytes(size), link.stream(size),
                  (link.ucx("tag_bw", size, 1),), sweep=(curve, size), by_default=False)


def all_rows() -> Iterator[Row]:
    yield from event_rows()
    yield from shared_memory_rows(SHM)
    yield from idle_rows(SHM)
    yield from shared_memory_rows(RINGS)
    yield from tcp_rows()
    yield from idle_rows(TCP)
    for link in (SHM, TCP):
        yield from thread_rows(link)
        yield from wait_rows(link)
    yield Row("verbs-instructions", cost("instr."), dapple_instructions,
              (Peer("Debian's DAPL", debian_instructions, 0.5),), exact=True, by_default=False)
    for link in (SHM, RINGS, TCP):
        yield from sweep_rows(link)
