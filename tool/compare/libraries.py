"""Finds the builds of UCX and libfabric on this host, and runs their own benchmarks."""

import csv
import re
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contenders import WINDOW, Contender, Environment, Failed, Rig, environment, run

LOOPBACK = "127.0.0.1"
SYSTEM, CONDA = "Debian", "conda-forge"


@dataclass(frozen=True)
class Build:
    """One installed release of a library."""

    library: str
    version: str
    origin: str
    program: str  # its benchmark
    env: Environment = field(default_factory=dict)
    providers: tuple[str, ...] = ()  # of libfabric

    def __str__(self) -> str:
        return f"{self.library} {self.version}"


@dataclass(frozen=True)
class Libraries:
    ucx: tuple[Build, ...] = ()  # each one, since an older release is faster at some work
    libfabric: tuple[Build, ...] = ()  # only the newest that runs

    def describe(self) -> str:
        builds = self.ucx + self.libfabric
        text = "Peers: " + (", ".join(f"{b} ({b.origin})" for b in builds) or "none") + "."
        for name, found in (("UCX", self.ucx), ("libfabric", self.libfabric)):
            if not found:
                text += f" No {name} was found."
            elif all(build.origin == SYSTEM for build in found):
                text += f" Only Debian's {name} was found, and a newer one may be faster."
        return text


def output_if_it_runs(command: Sequence[object], env: Environment) -> str:
    try:
        return run(command, env)
    except Failed:
        return ""


def find_ucx(folder: str, origin: str, env: Environment) -> list[Build]:
    about = output_if_it_runs([f"{folder}ucx_info", "-v"], env)
    found = re.search(r"[Vv]ersion:? (\d[\d.]+)", about)
    return [Build("UCX", found[1], origin, f"{folder}ucx_perftest", env)] if found else []


def find_libfabric(origin: str, env: Environment) -> list[Build]:
    found = re.search(r"libfabric: (\S+)", output_if_it_runs(["fi_info", "--version"], env))
    if not found:
        return []
    providers = re.findall(r"^(\w+):", output_if_it_runs(["fi_info", "--list"], env), re.MULTILINE)
    return [Build("libfabric", found[1], origin, "fi_pingpong", env, tuple(providers))]


def find_libraries(conda: Path) -> Libraries:
    # The default way of hooking mmap adds most of a second to each start, and nothing after it.
    # Debian's UCX starts at once, and hangs with this setting.
    quick_start = {"UCX_MEM_MMAP_HOOK_MODE": "reloc"}
    ucx_builds = find_ucx(f"{conda}/bin/", CONDA, quick_start) + find_ucx("", SYSTEM, {})
    # conda-forge's libfabric has no programs, so Debian's run on it. The loader only warns of a
    # library that it cannot preload, and the version then shows that it was not used.
    system = find_libfabric(SYSTEM, {})
    newer = [build for build in find_libfabric(CONDA, {"LD_PRELOAD": f"{conda}/lib/libfabric.so.1"})
             if all(build.version != other.version for other in system)]
    return Libraries(tuple(ucx_builds), tuple(newer or system))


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
    timeout = 10 + 20 * rig.seconds
    command = [str(word) for word in ("taskset", "-c", rig.cpus[1], *server)]
    with subprocess.Popen(command, env=environment(env), stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + timeout
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Failed(f"the server did not start: {' '.join(command)}")
                time.sleep(0.005)
            output = run(["taskset", "-c", rig.cpus[0], *client], env, timeout)
            process.wait(timeout)  # lets it remove its shared-memory files
            return output
        except subprocess.TimeoutExpired as error:
            raise Failed(str(error)) from error
        finally:
            process.kill()


def for_seconds(count_rate: Callable[[Rig, int], float], size: int, legs: int) -> Contender:
    """Fits a peer that takes a count to the rig's time. `legs` is operations an iteration."""
    rate = 0.0

    def measure(rig: Rig) -> float:
        nonlocal rate
        rate = rate or count_rate(rig, max(20, min(2000, (32 << 20) // size)))
        latest = count_rate(rig, max(20, round(rate * rig.seconds / legs)))
        rate = max(rate, latest)
        return latest

    return measure


def ucx(build: Build, test: str, size: int, env: Environment) -> Contender:
    is_latency = test.endswith("_lat")

    def count_rate(rig: Rig, count: int) -> float:
        port = free_port()
        server = [build.program, "-p", port]
        client = [*server, LOOPBACK, "-t", test, "-s", size, "-n", count, "-w", count // 10,
                  "-O", 1 if is_latency else WINDOW, "-f", "-v"]
        lines = run_pair(rig, port, server, client, {**build.env, **env}).strip().splitlines()
        return float(next(csv.DictReader(lines[-2:]))["overall_mr"])

    return for_seconds(count_rate, size, 2 if is_latency else 1)


def libfabric(build: Build, provider: str, endpoint: str, size: int) -> Contender:
    """fi_pingpong has no warm-up, which matters little over a whole run."""

    def count_rate(rig: Rig, count: int) -> float:
        port = free_port()
        common = [build.program, "-p", provider, "-e", endpoint, "-S", size, "-I", count,
                  *(["-d", "lo"] if provider == "tcp" else [])]
        output = run_pair(rig, port, [*common, "-B", port], [*common, "-P", port, LOOPBACK],
                          build.env)
        heading, figures = (line.split() for line in output.strip().splitlines()[-2:])
        # Each has two decimals, so the larger is the more exact.
        us, megabytes = (float(figures[heading.index(name)]) for name in ("usec/xfer", "MB/sec"))
        return 1e6 / us if us > megabytes else megabytes * 1e6 / size

    return for_seconds(count_rate, size, 2)
