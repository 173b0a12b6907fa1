"""A simulated InfiniBand fabric: ibsim and OpenSM, on sockets and in a folder of their own."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
import uuid
from pathlib import Path
from typing import Iterator, NamedTuple

PROGRAMS = ["ibsim", "ibsim-run", "opensm", "ibnetdiscover", "ibstat", "saquery"]
SEARCH_PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin"
PATIENCE = 60  # seconds

WIDTHS = {1: 1, 2: 16, 4: 2, 8: 4, 12: 8}
SPEEDS = {
    "SDR": "s=1 e=0",
    "DDR": "s=2 e=0",
    "QDR": "s=4 e=0",
    "FDR": "s=4 e=1",
    "EDR": "s=4 e=2",
    "HDR": "s=4 e=4",
}


class Link(NamedTuple):
    """A name that starts with "host" is an adapter's. Any other is a switch's."""

    one: str
    other: str
    lanes: int = 4
    speed: str = "EDR"


def net_file(links: list[Link], descriptions: dict[str, str]) -> str:
    """Each node's ports are numbered in the order of its links, and a switch has one to spare."""
    ports: dict[str, list[str]] = {}
    for link in links:
        one, other = ports.setdefault(link.one, []), ports.setdefault(link.other, [])
        near, far = len(one) + 1, len(other) + 1
        modes = f"w={WIDTHS[link.lanes]} {SPEEDS[link.speed]}"
        one.append(f'[{near}] "{link.other}"[{far}] {modes}\n')
        other.append(f'[{far}] "{link.one}"[{near}] {modes}\n')
    text = ""
    for name, lines in ports.items():
        kind = f"Hca {len(lines)}" if name.startswith("host") else f"Switch {len(lines) + 1}"
        text += f'{kind} "{name}" # {descriptions.get(name, name)}\n{"".join(lines)}\n'
    return text


class Simulator(contextlib.ExitStack):
    """Programs run on the first node of the first link."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.socket = f"dapple-{uuid.uuid4().hex}"
        self.environment = {
            "PATH": SEARCH_PATH,
            "IBSIM_SOCKNAME": self.socket,
            "OSM_CACHE_DIR": str(self.folder),
            "OSM_TMP_DIR": str(self.folder),
        }

    def start_fabric(self, links: list[Link], descriptions: dict[str, str]) -> None:
        (self.folder / "net").write_text(net_file(links, descriptions))
        self.environment["SIM_HOST"] = links[0].one
        self.start("ibsim", "-s", "-n", "net")
        # A client that comes too early sleeps for two seconds.
        for _ in self.tries("ibsim's socket"):
            if f"@{self.socket}:ctl" in Path("/proc/net/unix").read_text():
                break

    def start_manager(self, lmc: int = 0) -> "subprocess.Popen[str]":
        # Were ibsim's library not loaded, OpenSM would take charge of a real fabric.
        if "ibsim0" not in self.run("ibstat", "--list_of_cas").stdout:
            raise RuntimeError("ibsim-run does not reach the simulator")
        options = ["-F", os.devnull, "-f", "opensm.log", "-d2", f"--lmc={lmc}"]
        manager = self.start("ibsim-run", "opensm", *options)
        log = self.folder / "opensm.log"
        for _ in self.tries("OpenSM"):
            if log.exists() and "SUBNET UP" in log.read_text(errors="replace"):
                break
        return manager

    def start(self, *command: str, talk: bool = False) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if talk else subprocess.DEVNULL,
            stderr=subprocess.PIPE if talk else subprocess.DEVNULL,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *command: str, attached: bool = True) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            ["ibsim-run", *command] if attached else command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="latin-1",
            timeout=PATIENCE,
        )

    def path_record(self, slid: int, dlid: int) -> dict[str, int]:
        """What `saquery -p` says, under the keys of `dapple topo path --json`."""
        text = self.run("saquery", "-p", "--slid", str(slid), "--dlid", str(dlid)).stdout
        field = {key: int(value, 0) for key, value in re.findall(r"(\w+)\.+(\w+)$", text, re.M)}
        return {
            "slid": field["slid"],
            "dlid": field["dlid"],
            "mtu_code": field["mtu"] & 0x3F,
            "rate_code": field["rate"] & 0x3F,
        }

    @staticmethod
    def tries(what: str) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            yield
            time.sleep(0.02)
        raise TimeoutError(f"{what} did not come up")
