"""How to run Dapple and each peer once.

A contender is a function from the rig to one figure. Every speed is in operations a second, so a
latency is the reciprocal of a mean, on both sides.
"""

import csv
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

WINDOW = 32
TIMEOUT_SECONDS = 300
LOOPBACK = "127.0.0.1"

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
    """The peers run with their defaults. DAPPLE_* passes through, for tuning."""
    ignored = ("UCX_", "FI_", "DAPL_", "DAT_", "LD_", "DAPPLE_ADAPTER")
    return {k: v for k, v in os.environ.items() if not k.startswith(ignored)} | dict(extra)


def run(command: Sequence[object], env: Environment) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, env=environment(env), capture_output=True, text=True,
                              timeout=TIMEOUT_SECONDS, check=False)
    except FileNotFoundError as error:
        raise Unavailable(f"{words[0]} is not installed") from error
    except subprocess.TimeoutExpired as error:
        raise Failed(str(error)) from error
    if done.returncode == 0:
        return done.stdout
    lines = (done.stderr.strip() or done.stdout.strip()).splitlines() or ["no message"]
    kind = Unavailable if "DAT_PROVIDER_NOT_FOUND" in lines[-1] else Failed
    raise kind(f"{Path(words[0]).name} ended with status {done.returncode}: {lines[-1]}")


def bench(arguments: str, column: str, env: Environment) -> Contender:
    """The column's figure, or its largest if there are several rows."""

    def measure(rig: Rig) -> float:
        command = [rig.bin / "tool/dapple", "bench", *arguments.split(), "--format=json",
                   "--cpus={},{}".format(*rig.cpus), f"--seconds={rig.seconds}"]
        return max(float(row[column]) for row in json.loads(run(command, env)))

    return measure


def per_second(microseconds: Contender) -> Contender:
    return lambda rig: 1e6 / microseconds(rig)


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


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def is_listening(port: int) -> bool:
    """Looks, since a probing connection would be taken for the client."""
    listen_state = "0A"
    tables = [Path("/proc/net/tcp"), Path("/proc/net/tcp6")]
    sockets = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()]
    return any(s[1].endswith(f":{port:04X}") and s[3] == listen_state for s in sockets)


def run_pair(rig: Rig, port: int, server: Sequence[object], client: Sequence[object],
             env: Environment) -> str:
    """Gives the client's output. As in `dapple bench`, each process is pinned as a whole."""
    command = [str(word) for word in ("taskset", "-c", rig.cpus[1], *server)]
    with subprocess.Popen(command, env=environment(env), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"the server did not start: {' '.join(command)}")
                time.sleep(0.005)
            output = run(["taskset", "-c", rig.cpus[0], *client], env)
            process.wait(TIMEOUT_SECONDS)  # lets it remove its shared-memory files
            return output
        finally:
            process.kill()


def for_seconds(count_rate: Callable[[Rig, int], float], size: int, legs: int) -> Contender:
    """Fits a peer that takes a count to the rig's time. `legs` is operations an iteration."""
    rate = 0.0

    def measure(rig: Rig) -> float:
        nonlocal rate
        rate = rate or count_rate(rig, max(20, min(5000, (32 << 20) // size)))
        latest = count_rate(rig, max(20, round(rate * rig.seconds / legs)))
        rate = max(rate, latest)
        return latest

    return measure


def ucx(test: str, size: int, transports: str) -> Contender:
    """`test` is tag_lat or tag_bw."""
    is_latency = test == "tag_lat"

    def count_rate(rig: Rig, count: int) -> float:
        port = free_port()
        server = ["ucx_perftest", "-p", port]
        client = [*server, LOOPBACK, "-t", test, "-s", size, "-n", count, "-w", count // 10,
                  "-O", 1 if is_latency else WINDOW, "-f", "-v"]
        env = {"UCX_TLS": transports} | ({"UCX_NET_DEVICES": "lo"} if transports == "tcp" else {})
        lines = run_pair(rig, port, server, client, env).strip().splitlines()
        return float(next(csv.DictReader(lines[-2:]))["overall_mr"])

    return for_seconds(count_rate, size, 2 if is_latency else 1)


def libfabric(provider: str, size: int) -> Contender:
    """fi_pingpong has no warm-up, which matters little over a whole run."""

    def count_rate(rig: Rig, count: int) -> float:
        port = free_port()
        endpoint = ["-e", "msg", "-d", "lo"] if provider == "tcp" else ["-e", "rdm"]
        common = ["fi_pingpong", "-p", provider, *endpoint, "-S", size, "-I", count]
        output = run_pair(rig, port, [*common, "-B", port], [*common, "-P", port, LOOPBACK], {})
        heading, figures = (line.split() for line in output.strip().splitlines()[-2:])
        return 1e6 / float(figures[heading.index("usec/xfer")])

    return for_seconds(count_rate, size, 2)


def best_of(*contenders: Contender) -> Contender:
    return lambda rig: max(contender(rig) for contender in contenders)
