"""A row for each guess in the data path: a pattern that defeats it, against work that does not."""

from collections.abc import Iterator

from contenders import Contender, Rig, baseline, on_one_cpu
from row import MICROSECONDS, Row, against
from transports import TCP, Transport

SMALL_FACTOR = 3  # what a wrong guess may cost


def cliff(link: Transport, name: str, work: str, measure: Contender, peer: str,
          unharmed: Contender) -> Row:
    return Row(f"cliff-{link.name}-{name}", work, MICROSECONDS, measure,
               (against(peer, unharmed, SMALL_FACTOR),))


def attendance_rows(link: Transport) -> Iterator[Row]:
    """The guess that a target which has been polling will poll again."""
    for op in ("write", "send"):
        spins = f"--op={op} --target=spins"
        # Over TCP each side must poll for its completions, so no spinning target never polled.
        unharmed = (("a write to a sleeper", link.latency(8, "--op=write --target=sleeps"))
                    if link is TCP else ("with no polls", link.latency(8, spins)))
        yield cliff(link, f"poll-{op}-spin", f"100 polls, a {op}, a spin",
                    link.latency_after_polls(op, 100), *unharmed)
        yield cliff(link, f"{op}-poll-spin", f"A {op}, its completion, 10 polls, a spin",
                    link.latency(8, f"{spins} --spin-after=completion --polls=10"), *unharmed)
    # Few requests meet the start of a computation, so a mean would hide their wait. Over TCP a
    # run has too few requests for a p99.9.
    tail = "p99" if link is TCP else "p99.9"
    for op in ("write", "read", "fetch-add"):
        computes = f"--op={op} --target=computes --compute=500"
        yield cliff(link, f"computing-{op}",
                    f"{tail} of a {op}; the target polls 200 times and computes 500 us, in turn",
                    link.latency(8, f"{computes} --polls=200", f"{tail}_us"), "if it polls once",
                    link.latency(8, f"{computes} --polls=1", f"{tail}_us"))


def answered_stream_row(link: Transport) -> Row:
    """The guess that the receiver of a stream is in no hurry."""
    burst = 32
    latency, stream = link.latency(8), link.stream(8)

    def unhurried(rig: Rig) -> float:
        return 1 / (1 / latency(rig) + (burst - 1) / stream(rig))

    return cliff(link, "answered-stream", f"A ping-pong of {burst} sends each way",
                 link.latency(8, f"--burst={burst}"), f"a send and {burst - 1} streamed", unhurried)


def hesitation_rows(link: Transport) -> Iterator[Row]:
    """The guesses that a message comes as soon as the last did, and that a quiet link stays so."""
    for name, polls in (("uneven-turns", 32), ("quiet-connection", 20_000)):
        yield cliff(link, name, f"8 B send; every second ping follows {polls:,} polls",
                    link.latency_after_polls("send", polls, "polls"), "with no polls",
                    link.latency(8))


def held_posts_row(link: Transport) -> Row:
    """The guess that a poll will follow several posts."""
    burst = 8
    writes = f"--op=write --burst={burst}"
    polled = link.bandwidth(8, f"{writes} --target=sleeps")
    return cliff(link, "held-posts", f"{burst} writes, then a spin with no call",
                 link.latency(8, f"{writes} --target=spins"), "to a sleeper, then polls",
                 lambda rig: polled(rig) / burst)


def one_cpu_row(link: Transport) -> Row:
    """The guess that the peer has a CPU of its own."""
    name, work = (("a blocking socket", "tcp-acknowledged-ping-pong") if link is TCP else
                  ("sched_yield", "yielding-ping-pong"))
    return cliff(link, "one-cpu", "8 B send, both processes on one CPU",
                 on_one_cpu(link.latency(8)), name, on_one_cpu(baseline(work, 8)))


def cliff_rows(link: Transport) -> Iterator[Row]:
    yield from attendance_rows(link)
    yield answered_stream_row(link)
    yield from hesitation_rows(link)
    yield held_posts_row(link)
    yield one_cpu_row(link)
