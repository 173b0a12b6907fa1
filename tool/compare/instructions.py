"""Counts the instructions that a DAT library spends on a message over verbs.

It runs in the Soft-RoCE guest, where times mean little but callgrind's counts are exact.
"""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from contenders import Environment, Failed, Rig, debian_environment, run

GUEST = Path(__file__).resolve().parents[2] / "test/guest/run"
CALLS = ("dat_ep_post_recv", "dat_ep_post_send", "dat_evd_dequeue")
DRIVER = re.compile(r"/lib(ibverbs|rxe)[-.][^/]*$")
ITERATIONS = 300
PAUSE_US = 50_000  # long enough for the answer to arrive, so that no poll is empty


def cost_per_message(profile: Iterable[str]) -> float:
    """Reads a profile whose names are not compressed. Leaves out the driver and what it calls."""
    total = 0
    calls = dict.fromkeys(CALLS, 0)
    caller = callee = function = ""
    in_call = False
    for line in profile:
        key, _, value = line.strip().partition("=")
        if key == "ob":
            caller = callee = value
        elif key == "cob":
            callee = value
        elif key == "cfn":
            function = value.partition("@")[0]
        elif key == "calls":
            in_call = True
            if function in calls:
                calls[function] += int(value.split()[0])
        elif in_call:
            if DRIVER.search(callee) and not DRIVER.search(caller):
                total -= int((line.split() + ["0"])[1])
            callee, in_call = caller, False
        elif line.startswith("summary:"):
            total += int(line.split()[1])
    messages = calls["dat_ep_post_send"]
    if messages == 0 or calls["dat_evd_dequeue"] > 2.1 * messages:
        raise Failed(f"the profile is not of a send and two dequeues a message: {calls}")
    return total / messages


def count(rig: Rig, folder: Path, ia: str, env: Environment) -> float:
    # The client is the process that the shell becomes. The server's profile is full of polls.
    remember_pid = ["sh", "-c", 'echo $$ >/run/out/client && exec "$@"', "sh"]
    callgrind = ["valgrind", "-q", "--tool=callgrind", "--compress-strings=no",
                 "--callgrind-out-file=/run/out/profile.%p",
                 *(f"--toggle-collect={call}" for call in CALLS)]
    client = [rig.bin / "tool/dapple", "bench", "latency", f"--ia={ia}", "--size=8",
              f"--iterations={ITERATIONS}", f"--pause={PAUSE_US}"]
    preload = [*filter(None, [env.get("LD_PRELOAD")]), f"{rig.bin}/tool/compare/unnotified.so"]
    env = {**env, "LD_PRELOAD": ":".join(preload)}
    settings = ["env", *(f"{name}={value}" for name, value in env.items())]
    run([GUEST, "--out", folder, "--", *remember_pid, *settings, *callgrind, *client], {})
    pid = (folder / "client").read_text().strip()
    return cost_per_message((folder / f"profile.{pid}").read_text().splitlines())


def dapple_instructions(rig: Rig) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return count(rig, Path(folder), "dapple-rxe0-1", {})


def debian_instructions(rig: Rig) -> float:
    with tempfile.TemporaryDirectory() as folder:
        env = debian_environment(rig, Path(folder), "libdaplofa.so.2", "rdma0 0")
        return count(rig, Path(folder), "debian", env | {"DAT_OVERRIDE": "/run/out/dat.conf"})
