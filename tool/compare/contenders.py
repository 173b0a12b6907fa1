"""How to run Dapple, Debian's DAPL and the baselines once.

A contender is a function from the rig to one figure. Every speed is in operations a second, so a
latency is the reciprocal of a mean, on both sides.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

WINDOW = 32
TIMEOUT_SECONDS = 300

Environment = Mapping[str, str]


class Failed(Exception):
    """A run gave no figure."""


class Unavailable(Failed):
    """This host or this build cannot do the work at all."""


@dataclass(frozen=True)
class Rig:
    bin: Path  # Bazel's output folder
    cpus: tuple[int, int]  # for the client, and for the server
    seconds: float  # of each timed run


Contender = Callable[[Rig], float]


def environment(extra: Environment) -> dict[str, str]:
    """The peers get only the settings that a row gives. DAPPLE_* passes through, for tuning."""
    ignored = ("UCX_", "FI_", "DAPL_", "DAT_", "LD_", "DAPPLE_ADAPTER")
    return {k: v for k, v in os.environ.items() if not k.startswith(ignored)} | dict(extra)


def run(command: Sequence[object], env: Environment, timeout: float = TIMEOUT_SECONDS) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, env=environment(env), capture_output=True, text=True,
                              timeout=timeout, check=False)
    except FileNotFoundError as error:
        raise Unavailable(f"{words[0]} is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise Failed(str(error)) from error
    if done.returncode == 0:
        return done.stdout
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines() or ["no message"]
    kind = Unavailable if "DAT_PROVIDER_NOT_FOUND" in lines[-1] else Failed
    raise kind(f"{Path(words[0]).name} ended with status {done.returncode}: {lines[-1]}")


def bench_rows(rig: Rig, arguments: str, env: Environment) -> list[dict[str, float]]:
    command = [rig.bin / "tool/dapple", "bench", *arguments.split(), "--format=json",
               "--cpus={},{}".format(*rig.cpus), f"--seconds={rig.seconds}"]
    return list(json.loads(run(command, env)))


def bench(arguments: str, column: str, env: Environment) -> Contender:
    """The column's figure, or its largest if there are several rows."""
    return lambda rig: max(float(row[column]) for row in bench_rows(rig, arguments, env))


def per_second(microseconds: Contender) -> Contender:
    return lambda rig: 1e6 / microseconds(rig)


def on_one_cpu(contender: Contender) -> Contender:
    return lambda rig: contender(replace(rig, cpus=(rig.cpus[0], rig.cpus[0])))


def debian_environment(rig: Rig, folder: Path, library: str, device: str) -> dict[str, str]:
    """Makes the same binary run on Debian's libdat2, where the IA is named `debian`."""
    conf = folder / "dat.conf"
    conf.write_text(f'debian u2.0 nonthreadsafe default {library} dapl.2.0 "{device}" ""\n')
    files = run(["dpkg-query", "--listfiles", "libdapl2"], {}).split()
    registry = next(Path(file) for file in files if file.endswith("/libdat2.so.2"))
    env = {"DAT_OVERRIDE": str(conf), "LD_PRELOAD": str(registry)}
    # ldd shows an arrow for a library that was searched for, and none for one that was preloaded.
    if "libdat2.so.2 =>" in run(["ldd", rig.bin / "tool/dapple"], env):
        raise Failed(f"the benchmark does not load {registry}")
    return env


def debian_events(arguments: str) -> Contender:
    def measure(rig: Rig) -> float:
        with tempfile.TemporaryDirectory() as folder:
            env = debian_environment(rig, Path(folder), "libdaploscm.so.2", "idle0 1")
            env["DAPL_SCM_NETDEV"] = "lo"
            env["LD_PRELOAD"] += f":{rig.bin}/tool/compare/idle_verbs.so"
            return bench(f"events --ia=debian {arguments}", "events_per_s", env)(rig)

    return measure


def baseline(work: str, number: int) -> Contender:
    return lambda rig: float(
        run([rig.bin / "tool/compare/baseline", work, number, rig.seconds, *rig.cpus], {}))
