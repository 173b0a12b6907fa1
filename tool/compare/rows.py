"""What is compared with what, and the targets."""

from collections.abc import Iterator

from cliffs import cliff_rows
from contenders import Contender, baseline, bench, debian_events
from instructions import dapple_instructions, debian_instructions
from libraries import Libraries
from row import MIB, MICROSECONDS, MILLIONS, Comparison, Row, against, cost, mebibytes
from transports import MAPPED, RINGS, SHM, TCP, Transport

SWEEP_SIZES = [1 << power for power in range(23)]
SUPPRESSED = "--signal-every=32"
SPINNING = "--op=write --target=spins"
POLLING_THEN_SPINNING = f"{SPINNING} --spin-after=completion --polls=10"


def process_write(size: int, target: float | None = None) -> Comparison:
    return against("process_vm_writev", baseline("process-write", size), target)


def event_rows() -> Iterator[Row]:
    for name, work, producers, target in (
            ("evd-one-thread", "Events: post and dequeue, one thread", 0, 3),
            ("evd-two-threads", "Events: a producer and a consumer thread", 1, 15)):
        option = f"--producers={producers}"
        yield Row(name, work, MILLIONS, bench(f"events --ia={SHM.ia} {option}", "events_per_s", {}),
                  (against("Debian's DAPL", debian_events(option), target),
                   against("Boost.Lockfree queue", baseline("boost-queue", producers))),
                  is_headline=True)


def shared_memory_rows(link: Transport, libraries: Libraries) -> Iterator[Row]:
    def target(ratio: float) -> float | None:
        return ratio if link is SHM else None

    yield Row(f"{link.name}-latency", "8 B send", MICROSECONDS, link.latency(8),
              (Comparison(link.latency_peers(libraries, 8), target(0.9)),
               against("a cache line", baseline("cache-line", 8))), is_headline=True)
    yield Row(f"{link.name}-rate", "8 B message rate", MILLIONS, link.stream(8),
              (Comparison(link.stream_peers(libraries, 8), target(1.5)),), is_headline=True)
    for awaited in ("answer", "completions"):
        yield Row(f"{link.name}-burst-{awaited}", f"Bursts of 16, each one's {awaited} awaited",
                  MILLIONS, link.bandwidth(8, f"--burst=16 --await={awaited}"),
                  (against("Dapple's stream", link.stream(8), target(0.8)),))
    for op in ("send", "write"):
        rivals = [Comparison(link.stream_peers(libraries, MIB), target(2))]
        if link.ucx_tunings:
            rivals.append(Comparison(link.tuned_stream_peers(libraries, MIB), target(2)))
        yield Row(f"{link.name}-{op}-1m", f"1 MiB {op}", mebibytes(MIB),
                  link.stream(MIB, f"--op={op}"),
                  (*rivals, process_write(MIB), against("memcpy", baseline("memcpy", MIB))),
                  is_headline=op == "send")
    yield Row(f"{link.name}-write-polled", "8 B write, the target polling its EVD", MICROSECONDS,
              link.latency(8, "--op=write"),
              (against("Dapple's send", link.latency(8), target(1.25)),))
    yield Row(f"{link.name}-write-spinning", "8 B write, the target spinning on its buffer",
              MICROSECONDS, link.latency(8, SPINNING),
              (process_write(8, target(1.25)),
               against("the same to a spinner", baseline("process-ping-pong", 8))))
    yield Row(f"{link.name}-write-sleeping", "8 B write, the target asleep", MICROSECONDS,
              link.latency(8, "--op=write --target=sleeps"), (process_write(8, target(1.25)),))


def polled_then_spinning_rows() -> Iterator[Row]:
    yield Row("shm-write-then-spin", "8 B write, its completion, 10 polls, a spin", MICROSECONDS,
              SHM.latency(8, POLLING_THEN_SPINNING), (process_write(8, 1.5),), is_headline=True)
    for polls in (10, 100, 1000, 10000):
        yield Row(f"shm-write-after-{polls}-polls", f"{polls:,} polls, an 8 B write, a spin",
                  MICROSECONDS, SHM.latency_after_polls("write", polls), (process_write(8, 1.5),))


def mapped_rows(libraries: Libraries) -> Iterator[Row]:
    for op in ("send", "write"):
        yield Row(f"mapped-{op}-1m", f"1 MiB {op}", mebibytes(MIB),
                  MAPPED.stream(MIB, f"--op={op}"),
                  (against("Dapple, not mapped", SHM.stream(MIB, f"--op={op}"), 1.3),))
    for name, work, options in (
            ("spinning", "8 B write, the target spinning on its buffer", SPINNING),
            ("then-spin", "8 B write, its completion, a spin",
             f"{SPINNING} --spin-after=completion")):
        yield Row(f"mapped-write-{name}", work, MICROSECONDS, MAPPED.latency(8, options),
                  (Comparison(MAPPED.ucx_peers(libraries, 8, "ucp_put_lat"), 1.25),),
                  is_headline=name == "spinning")


def tcp_rows(libraries: Libraries) -> Iterator[Row]:
    yield Row("tcp-latency-suppressed", "8 B send, one in 32 signalled", MICROSECONDS,
              TCP.latency(8, SUPPRESSED),
              (against("a bare socket", baseline("tcp-ping-pong", 8), 1.1),
               Comparison(TCP.latency_peers(libraries, 8))), is_headline=True)
    acknowledging = baseline("tcp-acknowledged-ping-pong", 8)
    yield Row("tcp-latency", "8 B send, each completion awaited", MICROSECONDS, TCP.latency(8),
              (against("a socket that acknowledges", acknowledging, 1.1),
               Comparison(TCP.latency_peers(libraries, 8))), is_headline=True)
    yield Row("tcp-rate", "8 B message rate", MILLIONS, TCP.stream(8),
              (Comparison(TCP.stream_peers(libraries, 8), 5),), is_headline=True)
    yield Row("tcp-send-1m", "1 MiB send", mebibytes(MIB), TCP.stream(MIB),
              (Comparison(TCP.stream_peers(libraries, MIB) + TCP.tuned_stream_peers(libraries, MIB),
                          1), against("a bare socket", baseline("tcp-stream", MIB))),
              is_headline=True)


def tagged_rows(link: Transport, libraries: Libraries) -> Iterator[Row]:
    def newest_ucx(test: str, target: float | None) -> Comparison:
        return Comparison(link.ucx_peers(libraries, 8, test)[:1], target)

    name, tagged = f"tagged-{link.name}", "--op=tagged"
    yield Row(f"{name}-latency", "8 B tagged send", MICROSECONDS, link.latency(8, tagged),
              (against("Dapple's send", link.latency(8), 1.15), newest_ucx("tag_lat", 1)))
    if link is TCP:
        yield Row(f"{name}-latency-suppressed", "The same, one in 32 signalled", MICROSECONDS,
                  link.latency(8, f"{tagged} {SUPPRESSED}"),
                  (against("Dapple's send", link.latency(8, SUPPRESSED), 1.15),
                   newest_ucx("tag_lat", 1)))
    yield Row(f"{name}-latency-injected", "8 B injected", MICROSECONDS,
              link.latency(8, "--op=inject"), (newest_ucx("tag_lat", 1),))
    yield Row(f"{name}-rate", "8 B tagged message rate", MILLIONS, link.stream(8, tagged),
              (newest_ucx("tag_bw", 1.2), against("Dapple's send", link.stream(8))))
    yield Row(f"{name}-1m", "1 MiB tagged send", mebibytes(MIB), link.stream(MIB, tagged),
              (against("Dapple's send", link.stream(MIB), 0.9),))
    if link is SHM:
        for others in ("receives", "messages"):
            crowd = f"{tagged} --other-{others}=10000"
            yield Row(f"{name}-among-{others}", f"Each of a stream, among 10,000 other {others}",
                      MICROSECONDS, link.stream(8, crowd),
                      (against("with none", link.stream(8, tagged), 1.5),))


def idle_rows(link: Transport) -> Iterator[Row]:
    idle = f"idle --ia={link.ia} --connections=1000"
    yield Row(f"{link.name}-idle-latency", "8 B send among 1,000 idle endpoints", MICROSECONDS,
              link.latency(8, "--idle-endpoints=1000"),
              (against("no idle endpoints", link.latency(8), 1.5),))
    yield Row(f"{link.name}-idle-memory", "Resident memory for each of them", cost("KiB"),
              bench(idle, "kib_per_connection", link.env), limit=64, exact=True)
    yield Row(f"{link.name}-idle-cpu", "Their share of a core, blocked in `dat_evd_wait`",
              cost("%"), bench(idle, "cpu_percent", link.env), limit=1)


def thread_rows(link: Transport) -> Iterator[Row]:
    def ping_pongs(options: str) -> Contender:
        return bench(f"latency --ia={link.ia} --size=8 {options}", "messages_per_s", link.env)

    yield Row(f"{link.name}-two-threads", "Two threads on one IA, a connection each", MILLIONS,
              ping_pongs("--threads=2"),
              (against("an IA each", ping_pongs("--threads=2 --ia-per-thread"), 0.9),
               against("one thread", ping_pongs("--threads=1"))))


def wait_rows(link: Transport) -> Iterator[Row]:
    """The longest of all the waits counts, so there is no median of several runs."""
    transfers = "--during=send,write,read --size=512M"
    for name, during, options in (
            ("register", "a registration of 1 GiB", "--during=register --size=1G"),
            ("transfer", "transfers of 512 MiB on another connection", transfers),
            ("transfer-shared-evd", "the same on the waiter's EVD", f"{transfers} --share-evd"),
            ("revoke", "a revocation behind a frozen peer", "--during=revoke")):
        yield Row(f"{link.name}-wait-{name}", f"The longest 1 ms wait, during {during}", cost("ms"),
                  bench(f"wait --ia={link.ia} {options}", "longest_ms", link.env), limit=20,
                  exact=True)


def sweep_rows(link: Transport, libraries: Libraries) -> Iterator[Row]:
    for size in SWEEP_SIZES:
        curve = f"sweep-{link.name}-latency"
        yield Row(f"{curve}-{size}", f"{size:,} B send", MICROSECONDS, link.latency(size),
                  (Comparison(link.latency_peers(libraries, size), 1),), sweep=(curve, size),
                  by_default=False)
    for size in SWEEP_SIZES:
        curve = f"sweep-{link.name}-bandwidth"
        peers = link.stream_peers(libraries, size) + link.tuned_stream_peers(libraries, size)
        yield Row(f"{curve}-{size}", f"A stream of {size:,} B sends", mebibytes(size),
                  link.stream(size), (Comparison(peers, 1),), sweep=(curve, size), by_default=False)


def all_rows(libraries: Libraries) -> Iterator[Row]:
    def rows_of_a_transport(link: Transport) -> Iterator[Row]:
        yield from idle_rows(link)
        yield from thread_rows(link)
        yield from wait_rows(link)

    yield from event_rows()
    yield from shared_memory_rows(SHM, libraries)
    yield from polled_then_spinning_rows()
    yield from rows_of_a_transport(SHM)
    yield from mapped_rows(libraries)
    yield from shared_memory_rows(RINGS, libraries)
    yield from tcp_rows(libraries)
    yield from rows_of_a_transport(TCP)
    for link in (SHM, TCP):
        yield from tagged_rows(link, libraries)
    for link in (SHM, RINGS, TCP):
        yield from cliff_rows(link)
    yield Row("verbs-instructions", "Instructions for a send and a receive", cost("instr."),
              dapple_instructions, (against("Debian's DAPL", debian_instructions, 0.5),),
              exact=True, by_default=False)
    for link in (SHM, RINGS, TCP):
        yield from sweep_rows(link, libraries)
