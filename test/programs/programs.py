"""How to run each of Debian's DAPL programs, and what it prints when all is well.

They exit 0 after most failures, so only their output tells.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Optional

COMPLAINT = (
    r"(?i)\b(err|error|fail\w*|mismatch|unexpected|wrong|skipping|unimplemented"
    r"|cannot(?! calculate stats)|could ?n.t|bad \w+ event)\b"
)


@dataclass(frozen=True)
class Command:
    # {ia}, {host} and {bin} stand for the IA's name, the peer's address and Bazel's results.
    line: str
    # Each must match somewhere in the output.
    expect: tuple[str, ...]
    # Must match no line.
    forbid: str = COMPLAINT
    settings: dict[str, str] = field(default_factory=dict)

    def judge(self, output: str) -> list[str]:
        faults = [f"printed: {x.strip()}" for x in output.splitlines() if re.search(self.forbid, x)]
        return faults + [f"did not print: {x}" for x in self.expect if not re.search(x, output)]


@dataclass(frozen=True)
class Program:
    server: Optional[Command]
    # Run one after the other.
    clients: tuple[Command, ...]
    # What the server prints once clients may start. None: it listens on the programs' TCP port.
    ready: Optional[str] = None
    seconds: int = 60
    # What the server must have printed before a client's dat_ep_disconnect goes ahead.
    connected: str = ""


def pair(line: str, *expect: str, ready: Optional[str] = None) -> Program:
    """Both sides run line. In expect, {peer} is the other side's role."""

    def side(arguments: str, peer: str) -> Command:
        return Command(line + arguments, tuple(x.replace("{peer}", peer) for x in expect))

    return Program(side("", "client"), (side(" -h {host}", "server"),), ready)


def alone(command: Command, seconds: int = 60) -> Program:
    return Program(None, (command,), seconds=seconds)


def dtest(option: str, *expect: str) -> Program:
    return pair(f"dtest -P {{ia}} -b 4096 -B 100 {option}", "DAPL Test Complete. PASSED", *expect)


def dtestcm(connections: int, options: str = "") -> Program:
    done = "DAPL Connection Test Complete"
    return pair(f"dtestcm -P {{ia}} {options}", f"ALL {connections} CONNECTED", done)


def dtestx(option: str, *expect: str) -> Program:
    parts = ("RDMA_WRITE_WITH_IMMEDIATE_DATA", "CMP_SWAP", "FETCH_ADD")
    passed = [f"{part} test - PASSED" for part in parts] + ["immed/atomic test PASSED"]
    line = f"dtestx -P {{ia}} {option}"
    both = (*passed, *expect)
    return Program(
        Command(line, (*both, "Server received immed_data=0x7777\n")),
        (Command(line + " -h {host}", (*both, "Client received immed_data=0x1111\n")),),
    )


def dapltest(arguments: str, server_says: str, *client_says: str) -> Program:
    target = "-D {ia} -s {host}"
    done = "End of Work -- Client Exiting"
    return Program(
        Command("dapltest -T S -D {ia}", (server_says, r"DT_cs_Server .* Exiting")),
        (
            Command(f"dapltest {arguments}".replace("{target}", target), (done, *client_says)),
            Command(f"dapltest -T Q {target}", (done,)),
        ),
        ready="Service Point Ready",
    )


def transaction(arguments: str, *totals: str) -> Program:
    # A run too short to be timed prints no statistics.
    moved = [rf"Total {x} *: *(?!0\.00)\d|completed successfully, but cannot" for x in totals]
    return dapltest(f"-T T {{target}} -V {arguments}", "Transaction Test Finished", *moved)


def performance(operation: str) -> Program:
    return dapltest(
        f"-T P {{target}} -i 200 {operation} 4096 2",
        "Finished performance test",
        f"raw: {operation}, 200, 4096, 2,",
    )


def limits(largest_lmr: int) -> Program:
    """largest_lmr is a size that must register. The program doubles its way up to 1 GiB."""
    kinds = ("PZ", "CNO", "EVD", "EP", "RSP", "PSP", "LMR")
    expect = (
        r"IAs opened: 1000\b",
        *(rf" {kind}s created: 1000\b" for kind in kinds),
        r"recv buffers posted per EP: [1-9]",
        rf"(Largest LMR was|LMR of) ({largest_lmr:#x}|0x40000000) bytes",
    )
    # Posting receives until the queue is full is the test.
    forbid = r"error|unimplemented|bogus|(?<!post_recv) fails|post_recv fails: (?!DAT_INSUFF)"
    return alone(Command("dapltest -T L -D {ia}", expect, forbid), seconds=180)


def functional(part: str, cases: int, unsupported: Optional[int] = None) -> Program:
    # A failed check still ends in PASS, after a line that names it. Refusals are provoked on
    # purpose here, so the library's own messages are no fault.
    until_result = r"(?:(?!Result:)[\s\S])*Result: "
    expect = tuple(
        rf"case: {case}\b{until_result}{'UNSUPP' if case == unsupported else 'PASS'}"
        for case in range(cases)
    )
    return alone(Command(f"dapltest -T F -D {{ia}} -f {part}", expect, "Error =|FAIL|failed in"))


WRITTEN = "RDMA write buffer contains: {peer} RDMA write data"
# dtest leaves RDMA read out in silence unless the provider advertises it.
# It does not wait for its peer to fill the buffer, so it may read back what it wrote there itself.
READ = "RDMA read buffer contains: ({peer} RDMA read|(?!{peer})[a-z]+ RDMA write) data"
TRANSFERS = (WRITTEN, READ, "Message PingPong")
PING_PONG = r"RDMA write PingPong: \(1000 x 4096\)"
UD_PASSED = ("UD test PASSED",)

BASIC = {
    "dtest": dtest("", *TRANSFERS),
    "dtest-poll": dtest("-p", "Polling", *TRANSFERS),
    "dtest-cno": dtest("-c", "Creating CNO", *TRANSFERS),
    "dtest-pingpong": dtest("-W", PING_PONG),
    "dtest-datacheck": dtest("-D", "PINGPONG with DATA CHECK", PING_PONG),
    "dtestcm": dtestcm(1000),
    "dapltest-send": transaction("-i 100 client SR 4096 2 server SR 256", "Send", "Recv"),
    "dapltest-write": transaction(
        "-i 100 client SR 256 server RW 4096 2 client RW 4096 server SR 256", "RDMA Write"
    ),
    "dapltest-read": transaction(
        "-i 100 client SR 256 server RR 4096 client RR 4096 server SR 256", "RDMA Read"
    ),
    "dapltest-threads": transaction(
        "-i 50 -t 4 -w 2 client SR 256 server RW 4096 client RR 4096 server SR 256",
        "RDMA Write",
        "RDMA Read",
    ),
    "dapltest-perf-write": performance("RW"),
    "dapltest-perf-read": performance("RR"),
}

# For OFA DAPL's socket connection manager, which polls all its sockets at every step.
FEW_CONNECTIONS = dtestcm(100, "-c 100 -b 50")
# dtestcm's server takes its first events for ESTABLISHED unseen. When that manager is behind, it
# reports one connection's end before another's start, whichever library the client uses.
FEW_CONNECTIONS_IN_STEP = replace(FEW_CONNECTIONS, connected="ALL 100 CONNECTED")

# Our own, in reject.c.
REJECT = Program(
    Command("{bin}/test/programs/reject {ia}", ("asked: may I come in\n",)),
    (Command("{bin}/test/programs/reject {ia} {host}", ("rejected: not today, thank you\n",)),),
    ready="listening",
)

# Ours too, for a pair of which at most one has tagged messages.
NO_TAGS = ("tags: not (supported|in this library)\n", "received: ordinary\n")
OFFER_TAGS = Program(
    Command("{bin}/test/programs/offer_tags {ia}", ("asked: may I come in\n", *NO_TAGS)),
    (Command("{bin}/test/programs/offer_tags {ia} {host}", ("answered: come in\n", *NO_TAGS)),),
    ready="listening",
)


def hooked(line: str, hooks: str, *expect: str, fault: str = "") -> Command:
    # perf's tables have a column headed "failed".
    forbid = rf"(?i)^(?! *(call|operation) +(count|posted) ).*{COMPLAINT.removeprefix('(?i)')}"
    return Command(line, expect, forbid, {"DAPPLE_HOOKS": hooks, "DAPPLE_FAULT": fault})


def watched_dtest(arguments: str) -> Command:
    return hooked(
        f"dtest -P {{ia}} -b 4096 -B 10 -c {arguments}",
        "trace,perf",
        "DAPL Test Complete. PASSED",
        r"dat_cno_wait\(cno=cno1, .* = DAT_SUCCESS, evd=evd\d",
        r"ep=ep1, cookie=\w+, status=DAT_DTO_SUCCESS, .*operation=rdma_read",
        r'perf: IA "[a-z-]+", closed',
    )


EXERCISE = "{bin}/test/programs/exercise {ia} "
IN_ORDER = "0 1 2 3 4 5 6 7 8 9"
HOOKS = {
    "dtest-hooks": Program(watched_dtest(""), (watched_dtest("-h {host}"),)),
}
# test/hooks has these on Dapple, and in more detail.
HOOKS_OVER_OFA = HOOKS | {
    "hooks-trace-perf": alone(
        hooked(
            EXERCISE + "connect post settle await_receives poll_sends rdma atomic close",
            "trace,perf",
            r'dat_cr_query\(cr=cr1, .*private_data="\\x1b\[2J',
            r"ep=ep2, cookie=0x9, status=DAT_DTO_SUCCESS, length=512, operation=receive",
            r"dat_ib_post_cmp_and_swap\(ep=ep1, expected=1234, desired=77",
            "atomic: 1234, then 77",
            r"\n  send +10 +10 +0 +1023 ",
            r"\n  receive +10 +10 +0 +1023 ",
            r"\n  rdma_write +2 +1 +0 +500 ",
            r"\n  evd3 +\d+ +14 +>=[12]\n",
            r"\n  evd5 +\d+ +10 +10\n",
        )
    ),
    "hooks-fault": alone(
        hooked(
            EXERCISE + "zones connect post await_receives poll_sends rdma await_end close",
            "fault",
            r"zones: \.x\.+\n",
            f"received: {IN_ORDER}\nsent: {IN_ORDER}\n",
            "rdma: 20x 20x\nended: broken\nthe peer knows",
            fault="fail:pz_create:at=3,delay:2ms:rate=50%,break:at=11",
        )
    ),
    "hooks-delay": alone(
        hooked(
            EXERCISE + "connect post settle glance close_under_waiter",
            "fault",
            "there: 0 1, then DAT_TIMEOUT_EXPIRED\nwoken: DAT_ABORT",
            fault="delay:3600s:at=3",
        )
    ),
}

EXTENDED = {
    "dtest-immediate": dtest("-w", "RDMA WRITE IMM DATA", WRITTEN),
    "dtestx": dtestx(""),
    "dtestx-counters": dtestx("-p", "IA Cntrs:", r"EP\[0\] Cntrs:", "DTO_EVD Cntrs:"),
    "dtestx-ud": Program(
        Command("dtestx -P {ia} -u -s -h {host}", UD_PASSED),
        (Command("dtestx -P {ia} -u -c -h {host}", UD_PASSED),),
    ),
    "dtestx-query": alone(
        Command("dtestx -P {ia} -q", (r"Open_Query: \S+ num_attrs = [1-9]", "RDMA_READ=TRUE"))
    ),
    "dtestsrq": pair("dtestsrq -P {ia}", "DAPL RC SRQ Test Complete", ready="server ready on"),
    "dapltest-f-hwconn": functional("hwconn", 4),
    "dapltest-f-endpoint": functional("endpoint", 3),
    "dapltest-f-pz": functional("pz", 3),
    "dapltest-f-mem": functional("mem", 5),
    "dapltest-f-connmgt": functional("connmgt", 2),
    "dapltest-f-queryinfo": functional("queryinfo", 18, unsupported=5),
}
