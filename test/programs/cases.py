"""Which program runs on which stacks, and running one such case."""

import os
import re
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import decode
import stacks
import wire
from process import Process
from programs import BASIC, EXTENDED, FEW_CONNECTIONS, HOOKS, HOOKS_OVER_OFA, OFFER_TAGS, REJECT
from programs import FEW_CONNECTIONS_IN_STEP, Command, Program, dtestcm, limits
from stacks import Build, Stack

LOOPBACK = "127.0.0.1"
GUEST_ADDRESS = "10.77.0.1"
# The server's, under test/iwarp/two_hosts. The clients run on the other host.
VETH_ADDRESS = "10.79.0.1"
# dtest, dtestcm and dtestx swap addresses here, and their clients do not retry.
EXCHANGE_PORT = 15828
# How long a process may outlive a peer that has failed.
GRACE_SECONDS = 3


@dataclass(frozen=True)
class Case:
    name: str
    program: Program
    server: Stack
    client: Stack
    host: str
    check_wire: bool = False

    @property
    def needs_guest(self) -> bool:
        return self.host not in (LOOPBACK, VETH_ADDRESS)

    @property
    def place(self) -> str:
        """The guest's device, or else the kind of network."""
        if self.needs_guest:
            return "siw" if self.name.startswith("siw") else "rxe"
        return "veth" if self.host == VETH_ADDRESS else "loopback"


def group(
    prefix: str, programs: dict[str, Program], server: Stack, client: Stack, host: str
) -> list[Case]:
    return [Case(f"{prefix}/{name}", x, server, client, host) for name, x in programs.items()]


def wire_case(prefix: str, server: Stack, client: Stack) -> Case:
    return Case(f"{prefix}/key-on-wire", BASIC["dtest"], server, client, wire.SERVER.address, True)


DTEST = {"dtest": BASIC["dtest"]}
TAGS = {"offer-tags": OFFER_TAGS}
WITH_OFA = BASIC | TAGS | {"reject": REJECT, "dtestx": EXTENDED["dtestx"]}
WITH_OFA_SCM = {x: WITH_OFA[x] for x in ("dtest", "dtestx", "dapltest-read", "reject", *TAGS)}
WITH_OFA_SCM["dtestcm"] = FEW_CONNECTIONS
WITH_SCM_SERVER = WITH_OFA_SCM | {"dtestcm": FEW_CONNECTIONS_IN_STEP}
DATAGRAMS = {"dtestx-ud": EXTENDED["dtestx-ud"]}
WITH_OFA_UCM = DTEST | {"dtestcm": FEW_CONNECTIONS, "dtestx": EXTENDED["dtestx"]} | DATAGRAMS
# It repeats a disconnect only once, so a thousand at a time must not overrun our queue.
WITH_UCM_CLIENT = WITH_OFA_UCM | {"dtestcm": BASIC["dtestcm"]}
# dapltest dials an IP address.
ON_UCM = WITH_OFA_UCM | {"dapltest-read": BASIC["dapltest-read"]}
IN_SOFTWARE = BASIC | EXTENDED | {"dapltest-limits": limits(largest_lmr=1 << 30)}
# rxe cannot register 1 GiB.
ON_RXE = BASIC | EXTENDED | {"dapltest-limits": limits(largest_lmr=1 << 29)}
# Without two that others cover. In reverse, so that those that spin do not meet their twins, which
# run on loopback meanwhile.
BETWEEN_HOSTS = {
    name: x
    for name, x in reversed(IN_SOFTWARE.items())
    if x.server and name not in ("dtest-pingpong", "dtestx-counters")
}
WITH_SIW = {
    x: BASIC[x] for x in ("dtest", "dapltest-threads", "dapltest-perf-write", "dapltest-perf-read")
}
# On siw, Debian's DAPL fails to create dtestcm's 72nd endpoint, even with no peer.
WITH_SIW["dtestcm"] = dtestcm(60, "-c 60 -b 20")
WITH_SIW |= TAGS

CASES = [
    *group("shm", IN_SOFTWARE | HOOKS, stacks.SHM, stacks.SHM, LOOPBACK),
    *group(
        "shm-ofa-registry",
        DTEST | TAGS,
        stacks.SHM_UNDER_OFA_REGISTRY,
        stacks.SHM_FROM_CONF,
        LOOPBACK,
    ),
    *group("tcp", IN_SOFTWARE, stacks.TCP, stacks.TCP, LOOPBACK),
    *group("tcp-veth", BETWEEN_HOSTS, stacks.TCP_ON_VETH, stacks.TCP_ON_VETH, VETH_ADDRESS),
    Case(
        "tcp-veth/tshark", BASIC["dtest"], stacks.TCP_WITH_CRC, stacks.TCP_ON_VETH, VETH_ADDRESS, True
    ),
    *group("dapple", DTEST | DATAGRAMS, stacks.BEST, stacks.BEST, LOOPBACK),
    *group(
        "dapple-veth", DTEST | DATAGRAMS, stacks.BEST_ON_VETH, stacks.BEST_ON_VETH, VETH_ADDRESS
    ),
    *group("siw-ofa-server", WITH_SIW, stacks.OFA, stacks.TCP_IN_GUEST, GUEST_ADDRESS),
    *group("siw-ofa-client", WITH_SIW, stacks.TCP_IN_GUEST, stacks.OFA, GUEST_ADDRESS),
    *group("rxe", ON_RXE, stacks.RXE, stacks.RXE, GUEST_ADDRESS),
    # dtest's client opens the IA that its server names, so both sides get the same dat.conf.
    *group("rxe-ofa-server", WITH_OFA, stacks.OFA, stacks.OLD_OFA_LINE, GUEST_ADDRESS),
    *group("rxe-ofa-client", WITH_OFA, stacks.OLD_OFA_LINE, stacks.OFA, GUEST_ADDRESS),
    *group("rxe-scm-server", WITH_SCM_SERVER, stacks.OFA_SCM, stacks.OLD_SCM_LINE, GUEST_ADDRESS),
    *group("rxe-scm-client", WITH_OFA_SCM, stacks.OLD_SCM_LINE, stacks.OFA_SCM, GUEST_ADDRESS),
    *group(
        "rxe-third-party",
        DTEST | HOOKS_OVER_OFA | TAGS,
        stacks.THIRD_PARTY,
        stacks.THIRD_PARTY,
        GUEST_ADDRESS,
    ),
    *group("rxe-ucm", ON_UCM, stacks.OTHER_UCM_LINE, stacks.OLD_UCM_LINE, GUEST_ADDRESS),
    *group("rxe-ucm-server", WITH_OFA_UCM, stacks.OFA_UCM, stacks.OLD_UCM_LINE, GUEST_ADDRESS),
    *group("rxe-ucm-client", WITH_UCM_CLIENT, stacks.OLD_UCM_LINE, stacks.OFA_UCM, GUEST_ADDRESS),
    *group("rxe-ucm-grh", DATAGRAMS, stacks.GLOBAL_UCM_LINE, stacks.GLOBAL_UCM_LINE, GUEST_ADDRESS),
    *group("rxe-scm-lid", DTEST, stacks.OFA_SCM_BY_LID, stacks.SCM_LINE_BY_LID, GUEST_ADDRESS),
    *group("rxe-old-ofa-line", DTEST, stacks.OLD_OFA_LINE, stacks.OLD_OFA_LINE, GUEST_ADDRESS),
    *group("rxe-old-scm-line", DTEST, stacks.OLD_SCM_LINE, stacks.OLD_SCM_LINE, GUEST_ADDRESS),
    # Last, since it adds devices to the guest.
    wire_case("rxe", stacks.old_line(wire.SERVER.link), stacks.old_line(wire.CLIENT.link)),
]

# Debian's DAPL on both sides, to tell a fault of Dapple's from one of the program or the device.
REFERENCE_CASES = [
    *group("rxe", ON_RXE, stacks.OFA, stacks.OFA, GUEST_ADDRESS),
    wire_case("rxe", stacks.ofa(wire.SERVER.link), stacks.ofa(wire.CLIENT.link)),
]


def exchange_port_is_open() -> bool:
    tables = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
    listening = rf":{EXCHANGE_PORT:04X} 0+:0000 0A "
    return any(table.exists() and re.search(listening, table.read_text()) for table in tables)


class Run:
    """One run of a case. Its processes share one time limit."""

    def __init__(self, case: Case, build: Build, folder: Path) -> None:
        self._case = case
        self._build = build
        self._folder = folder
        self._deadline = time.monotonic() + case.program.seconds
        self._started: list[tuple[str, Command, Stack, Process]] = []

    def _gives_way_to_rxe(self, role: str, stack: Stack) -> bool:
        """dapltest hangs up as soon as it has its last message, and the peer checks that send.

        A device has dealt with the ACK by then. rxe does so in a kernel thread, which the
        disconnect can overtake, with Debian's DAPL on both sides too. Debian's client is left as
        it is, since it sometimes crashes at idle priority.
        """
        is_debians_client = role == "client" and not stack.our_registry
        return self._case.place == "rxe" and "dapltest" in self._case.name and not is_debians_client

    def _start(self, role: str, command: Command, stack: Stack) -> Process:
        folder = self._folder / str(len(self._started))
        results = self._build.results
        arguments = command.line.format(ia=stack.ia, host=self._case.host, bin=results).split()
        if role == "client" and self._case.place == "veth":
            arguments = ["nsenter", f"--net={os.environ['DAT_TEST_OTHER_HOST']}", *arguments]
        env = stack.environment(self._build, folder) | command.settings
        is_held = role == "client" and self._case.program.connected
        if is_held:
            env["LD_PRELOAD"] = str(results / "test/programs/hold_disconnect.so")
        process = Process(arguments, env, folder / "loader")
        if self._gives_way_to_rxe(role, stack):
            process.run_only_when_idle()
        if not is_held:
            process.end_input()
        self._started.append((role, command, stack, process))
        return process

    def _wait(self, done: Callable[[], bool]) -> bool:
        while not done():
            now = time.monotonic()
            if any(process.failed() for *_, process in self._started):
                self._deadline = min(self._deadline, now + GRACE_SECONDS)
            if now > self._deadline:
                return False
            time.sleep(0.05)
        return True

    def _play(self) -> list[str]:
        program = self._case.program
        if program.server:
            server = self._start("server", program.server, self._case.server)

            def ready() -> bool:
                if program.ready:
                    return program.ready in server.output()
                return exchange_port_is_open()

            self._wait(lambda: ready() or not server.running())
            if not ready():
                return ["server: never became ready"]
        for command in program.clients:
            client = self._start("client", command, self._case.client)
            if program.connected:
                self._wait(lambda: program.connected in server.output())
                client.end_input()
            if not self._wait(lambda: not client.running()) or client.failed():
                break
        self._wait(lambda: not any(process.running() for *_, process in self._started))
        return []

    def _capture(self) -> AbstractContextManager[list[bytes]]:
        if not self._case.check_wire:
            return nullcontext([])
        if self._case.place == "veth":
            return wire.capture(stacks.VETH_LINK, 1 << 17)
        wire.connect_devices()
        return wire.capture(wire.SERVER.link, 128)

    def execute(self) -> tuple[list[str], str]:
        """Returns the faults, none for a pass, and everything that was printed."""
        with self._capture() as frames:
            try:
                faults = self._play()
            finally:
                endings = [process.stop() for *_, process in self._started]
        transcript = ""
        is_iwarp = self._case.check_wire and self._case.place == "veth"
        decoding = decode.tshark(frames) if is_iwarp else ""
        for (role, command, stack, process), found in zip(self._started, endings):
            output = process.output()
            found += stack.check_loaded(self._build, process.loader_log()) + command.judge(output)
            if self._case.check_wire:
                found += decode.judge(output, decoding) if is_iwarp else wire.judge(output, frames)
            faults += [f"{role}: {fault}" for fault in found]
            transcript += f"--- {role}: {' '.join(process.arguments)}\n{output}\n"
        return faults, transcript


def run(case: Case, build: Build) -> tuple[list[str], str]:
    with tempfile.TemporaryDirectory() as folder:
        return Run(case, build, Path(folder)).execute()
