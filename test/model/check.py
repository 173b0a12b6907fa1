#!/usr/bin/python3
"""Checks the models with spin: each as the code is, and with each of its deliberate mistakes.

usage: test/model/check.py [--thorough]
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

HERE = Path(__file__).parent
STRANDED = "a lost wake-up"


class Run(NamedTuple):
    model: str
    sizes: dict[str, int]
    flaw: str = ""
    harm: Optional[str] = None  # what the verifier must find


def ring(producers: int, consumers: int, items: int, resizes: int, capacity: int, *,
         counters: int = 0, biased: bool = True) -> Run:
    """With no consumers, one process pops in single steps. A counter calls size()."""
    sizes = dict(PRODUCERS=producers, CONSUMERS=consumers, COUNTERS=counters, ITEMS=items)
    return Run("ring", dict(sizes, RESIZES=resizes, MOST_CAPACITY=capacity, BIASED=int(biased)))


def bias(threads: int, changes: int, readers: int) -> Run:
    return Run("bias", dict(THREADS=threads, CHANGES=changes, READERS=readers))


def evd(posters: int, deliveries: int, stopped: str = "") -> Run:
    """`stopped` is "poster" or "dequeuer" for one more of those, which stops at any step."""
    stops = {f"STOPPED_{role.upper()}S": int(role == stopped) for role in ("poster", "dequeuer")}
    return Run("evd", dict(POSTERS=posters, DELIVERIES=deliveries, **stops))


def broken(run: Run, flaw: str, harm: str) -> Run:
    return run._replace(flaw=flaw, harm=harm)


QUICK = [
    ring(1, 1, 2, 2, 2),
    ring(1, 1, 3, 1, 2),
    ring(1, 2, 3, 0, 2),
    ring(2, 0, 2, 0, 2, biased=False),
    ring(2, 0, 1, 1, 2),
    ring(2, 1, 1, 0, 1),
    ring(1, 0, 2, 1, 2, counters=1),
    broken(ring(2, 0, 2, 0, 2), "NO_OVERTAKING", "held_up"),
    broken(ring(2, 0, 2, 0, 2), "CLAIM_PAST_OPEN_CLAIM", "held_up"),
    broken(ring(1, 1, 2, 2, 2), "STAMP_BEFORE_WORDS", "lost"),
    broken(ring(2, 0, 2, 0, 2), "STAMP_WITHOUT_EXCHANGE", "doubled"),
    broken(ring(2, 0, 2, 0, 2, biased=False), "TAIL_WITHOUT_EXCHANGE", "lost"),
    broken(ring(1, 2, 3, 0, 2), "HEAD_WITHOUT_EXCHANGE", "doubled"),
    broken(ring(1, 2, 3, 0, 2), "COPY_AFTER_EXCHANGE", "reordered"),
    broken(ring(1, 2, 3, 0, 2, biased=False), "ONE_CELL_TOO_MANY", "reordered"),
    broken(ring(2, 0, 2, 0, 2), "LATE_PRODUCER_IGNORED", "lost"),
    broken(ring(2, 0, 2, 0, 2), "SPARE_FREED_EARLY", "lost"),
    broken(ring(1, 0, 2, 1, 2, counters=1), "SIZE_COUNTS_CLAIM", "miscounted"),
    broken(ring(1, 1, 2, 2, 2), "DISCARD_UNDRAINED", "lost"),
    broken(ring(2, 0, 1, 1, 2), "DISCARD_UNDER_STRAY", "doubled"),
    broken(ring(1, 1, 2, 2, 2), "NO_BOUNDARY", "lost"),
    broken(ring(1, 1, 2, 2, 2), "RESIZE_WITHOUT_EXCHANGE", "lost"),
    broken(ring(1, 1, 3, 1, 2), "RESIZE_LEAVES_BIAS", "overfull"),
    bias(2, 2, 0),
    bias(3, 1, 0),
    bias(2, 1, 1),
    broken(bias(2, 2, 0), "WITHDRAWER_AWAITED", "held_up"),
    broken(bias(2, 2, 0), "NO_MEMBARRIER", "doubled"),
    broken(bias(2, 2, 0), "HOLDER_ASSUMES_FAILURE", "lost"),
    broken(bias(2, 2, 0), "GRANT_RECURS", "doubled"),
    broken(bias(2, 2, 1), "LOAD_NOT_RECHECKED", "lost"),
    evd(2, 0),
    evd(1, 1),
    evd(0, 3),
    evd(1, 0, "poster"),
    evd(0, 2, "dequeuer"),
    broken(evd(1, 0), "NO_LOOK_AFTER_LISTENING", STRANDED),
    broken(evd(1, 0), "LISTENING_STORED_LATE", STRANDED),
    broken(evd(1, 0), "LISTENING_LOADED_EARLY", STRANDED),
    broken(evd(1, 0), "EPOCH_READ_LATE", STRANDED),
    broken(evd(1, 0), "WAKE_KEEPS_EPOCH", STRANDED),
    broken(evd(0, 1), "QUEUE_NOT_ARMED", STRANDED),
    broken(evd(1, 0), "INTERRUPTION_NOT_RECHECKED", STRANDED),
    broken(evd(0, 4), "HELD_EVENTS_OVERTAKEN", "reordered"),
    broken(evd(2, 0), "TRIGGER_NOT_RECHECKED", STRANDED),
    broken(evd(2, 0), "LATER_SLEEP_REMOVED", STRANDED),
    broken(evd(1, 0, "poster"), "SLEEPER_REMOVED_BEFORE_WAKE", STRANDED),
    broken(evd(1, 0, "poster"), "ANNOUNCED_BEFORE_WAKE", STRANDED),
    broken(evd(0, 2, "dequeuer"), "LOWERED_BEFORE_LOOK", STRANDED),
]

THOROUGH = [
    ring(1, 1, 3, 2, 2),
    ring(1, 1, 4, 1, 3),
    ring(1, 2, 2, 1, 2),
    ring(2, 1, 2, 0, 2),
    ring(2, 0, 3, 0, 2),
    ring(3, 0, 1, 0, 1, biased=False),
    bias(2, 3, 0),
    bias(2, 2, 1),
    evd(0, 4),
    evd(1, 2),
    evd(0, 2, "poster"),
]


def build(model: str, folder: Path, optimisation: str) -> None:
    subprocess.run(["spin", "-a", f"{model}.pml"], cwd=folder, check=True)
    flags = [optimisation, "-w", "-DSAFETY", "-DNOFAIR", "-DMEMLIM=4000"]
    subprocess.run(["gcc", *flags, "-o", model, "pan.c"], cwd=folder, check=True)


def flaws_of(model: str) -> dict[str, int]:
    """The block of definitions that follows the model's #include."""
    block = (HERE / f"{model}.pml").read_text().split('"flaw.pml"\n\n')[1].split("\n\n")[0]
    return {name: int(number) for name, number in re.findall(r"#define (\w+) (\d+)", block)}


def verify(run: Run, folder: Path, table_bits: int) -> tuple[Optional[str], str]:
    """Returns the harm that was found, if any, and the number of states."""
    settings = dict(run.sizes, FLAW=flaws_of(run.model)[run.flaw] if run.flaw else 0)
    report = subprocess.run(
        [folder / run.model, "-n", "-m200000", f"-w{table_bits}"],
        cwd=folder,
        env={name: str(value) for name, value in settings.items()},
        stdout=subprocess.PIPE,
        text=True,
    ).stdout
    states = re.search(r"(\S+) states, stored", report)
    if found := re.search(r"assertion violated +!\((\w+)\)", report):
        harm: Optional[str] = found[1]
    elif "pan:1: invalid end state" in report:
        harm = STRANDED
    elif "errors: 0" in report and not re.search("not completed|depth too small", report):
        harm = None
    else:
        harm = f"an unfinished search:\n{report}"
    return harm, states[1] if states else "no"


def main(arguments: list[str]) -> int:
    if arguments not in ([], ["--thorough"]):
        print(__doc__, file=sys.stderr)
        return 2
    runs, optimisation, table_bits = (THOROUGH, "-O1", 24) if arguments else (QUICK, "-Og", 20)
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source in HERE.glob("*.pml"):
            shutil.copy(source, folder)
        for model in ("ring", "bias", "evd"):
            assert set(flaws_of(model)) == {x.flaw for x in QUICK if x.model == model and x.flaw}
            build(model, folder, optimisation)
        for run in runs:
            harm, states = verify(run, folder, table_bits)
            failures += harm != run.harm
            sizes = " ".join(f"{key.lower()}={value}" for key, value in run.sizes.items())
            verdict = "PASS" if harm == run.harm else f"FAIL (wanted {run.harm or 'no harm'})"
            title = " ".join(filter(None, [run.model, sizes, run.flaw]))
            print(f"{verdict} {title}: {harm or 'no harm'}, {states} states", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
