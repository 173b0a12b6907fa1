"""Runs the parts of the test suite and counts their results, for scripts/test."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, NamedTuple, Optional
from urllib.parse import unquote, urlparse

LIBRARIES = ["//dapl/registry:libdat2.so.2", "//dapl/plugin:libdapple.so.2"]
# The tests that run on each of the guest's devices.
GUEST_TESTS = [
    "//test/api:api_test",
    "//test/dat1:dat1_test",
    "//test/mpi:mpi_test",
    "//test/limits:shortage_test",
    "//tool:inspect_in_guest_test",
    "//verbs_adapter:device_test",
]
RXE_TESTS = [
    *GUEST_TESTS,
    "//test/api/threads:threads_test",
    "//test/limits:churn_test",
    "//test/limits:fork_test",
    "//test/limits:valgrind_test",
    "//verbs_adapter:removal_test",
]
SOCKET_TESTS = ["//test/api:api_test", "//verbs_adapter/socket_cm:manager_test"]
# The tests that an ordinary user runs, with their IAs.
SOFTWARE_IAS = ["dapple-shm", "dapple-tcp", "dapple"]
USER_TESTS = {
    "//test/api:api_test": SOFTWARE_IAS,
    "//test/dat1:dat1_test": SOFTWARE_IAS,
    "//test/mpi:mpi_test": SOFTWARE_IAS,
    "//test/faults:faults_test": ["dapple-shm"],
}
RXE_USER_TESTS = ["//test/dat1:dat1_test", "//test/mpi:mpi_test"]
PROGRAMS = [*LIBRARIES, "//test/programs:own_programs"]
GUEST_SECONDS = 600
USER_SECONDS = 300


@dataclass
class Tally:
    part: str = ""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    def fail(self, what: str, count: int = 1) -> None:
        self.failed += count
        self.notes.append(f"FAILED  {self.part}: {what}")

    def skip(self, what: str, count: int = 1) -> None:
        self.skipped += count
        self.notes.append(f"SKIPPED {self.part}: {what}")

    def add_test(self, name: str, log: str, error: Optional[str]) -> None:
        """Counts a test's doctest cases, or the test as one if it is not doctest's."""
        # The last one: a child process may have printed a summary of its own.
        summaries = re.findall(r"test cases:.*?(\d+) passed.*?(\d+) failed \|(?: *(\d+) sk)?", log)
        passed, failed, disabled = 0 if error else 1, 0, 0
        if summaries:
            passed, failed, disabled = (int(number or 0) for number in summaries[-1])
        if failed:
            self.fail(f"{name}: {failed} of {passed + failed} cases", failed)
        elif error:
            self.fail(f"{name}: {error}")
        elif not passed:
            self.fail(f"{name}: ran no case")
        # After a crash, doctest counts the cases that it never reached as skipped.
        if disabled:
            reason = "not reached, or disabled" if error else "disabled with doctest::skip"
            self.skip(f"{name}: {disabled} cases {reason}", disabled)
        # doctest cannot skip a running case, so such a case prints this line and returns.
        for reason in sorted(set(re.findall(r"^SKIP (.+)", log, re.MULTILINE)))[:passed]:
            self.skip(f"{name}: {reason}")
            passed -= 1
        self.passed += passed
        # Python's unittest gives only their number.
        for count in re.findall(r"^OK \(skipped=(\d+)\)", log, re.MULTILINE):
            self.skip(f"{name}: {count} cases that need root, or a host with no device", int(count))

    def summary(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


def tee(command: list[str], cwd: Optional[Path] = None) -> tuple[int, str]:
    """Runs command, showing its output as it comes. Returns its status and output."""
    lines = []
    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as child:
        for line in child.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    return child.returncode, "".join(lines)


@functools.cache
def build_once() -> Optional[Path]:
    """Builds all that is run outside Bazel. Returns the folder that holds the results."""
    targets = [*RXE_TESTS, *SOCKET_TESTS, *USER_TESTS, *PROGRAMS]
    if subprocess.run(["tools/bazel", "build", *targets]).returncode:
        return None
    return Path(subprocess.check_output(["tools/bazel", "info", "bazel-bin"], text=True).strip())


def build(tally: Tally) -> Optional[Path]:
    if not (folder := build_once()):
        tally.fail("the build failed")
    return folder


def sanitizer_flags(config: str) -> list[str]:
    return [f"--config={config}", "--build_tests_only"]


def compile_ahead(config: str) -> None:
    """Uses the core that a guest leaves idle. The part itself will report any failure."""
    command = ["tools/bazel", "build", *sanitizer_flags(config), "--jobs=1", "//..."]
    subprocess.run(command, capture_output=True)


def guest_is_ready(tally: Tally, device: str, tests: int) -> bool:
    command = ["test/guest/run", "--device", device, "--prepare"]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    sys.stderr.write(result.stderr)
    if result.returncode:
        reason = "no guest: " + "; ".join(result.stderr.splitlines()[-2:])
        (tally.fail if os.environ.get("CI") == "true" else tally.skip)(reason, tests)
    return result.returncode == 0


def bazel_tests(flags: list[str], tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "events.json")
        report.touch()
        flags = [*flags, "--keep_going", "--nocache_test_results"]
        command = ["tools/bazel", "test", *flags, f"--build_event_json_file={report}", "//..."]
        status = subprocess.run(command).returncode
        events = [json.loads(line) for line in report.read_text().splitlines()]
    for event in events:
        if result := event.get("testResult"):
            files = {x["name"]: x["uri"] for x in result.get("testActionOutput", [])}
            log = ""
            if "test.log" in files:
                log = Path(unquote(urlparse(files["test.log"]).path)).read_text(errors="replace")
            outcome = result.get("status", "NO_STATUS")
            error = None if outcome == "PASSED" else outcome.lower()
            tally.add_test(event["id"]["testResult"]["label"], log, error)
    # Status 3 means that everything was built and some test failed, which is counted above.
    if status and not (status == 3 and tally.failed):
        tally.fail(f"the build failed, or no test ran (Bazel's status is {status})")


def path_of(label: str) -> str:
    """Within Bazel's results, and within the target's runfiles."""
    return label.removeprefix("//").replace(":", "/")


def runfiles_of(label: str, folder: Path) -> Path:
    return folder / f"{path_of(label)}.runfiles/dapple"


def error_of(status: int) -> Optional[str]:
    return {0: None, 124: "timed out"}.get(status, f"exit status {status}")


def user_tests(tally: Tally) -> None:
    if not (folder := build(tally)):
        return

    def run(label: str, runfiles: Path, ia: str) -> subprocess.CompletedProcess[str]:
        command = ["timeout", str(USER_SECONDS), os.path.abspath("test/ordinary_user")]
        return subprocess.run(
            [*command, path_of(label)],
            cwd=runfiles,
            env=os.environ | {"DAT_TEST_IA": ia},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )

    with ThreadPoolExecutor(2) as pool:
        runs = {
            f"{label} on {ia}": pool.submit(run, label, runfiles_of(label, folder), ia)
            for label, ias in USER_TESTS.items()
            for ia in ias
        }
        for name, future in runs.items():
            result = future.result()
            error = error_of(result.returncode)
            print(f"{result.stdout if error else ''}{name}: {error or 'passed'}", flush=True)
            tally.add_test(name, result.stdout, error)


def guest_tests(device: str, cpus: int, tally: Tally, sockets: bool = False) -> None:
    labels = SOCKET_TESTS if sockets else RXE_TESTS if device == "rxe" else GUEST_TESTS
    if not guest_is_ready(tally, device, len(labels)):
        return
    if not (folder := build(tally)):
        return
    guest = [os.path.abspath("test/guest/run"), "--device", device, "--cpus", str(cpus)]
    guest += ["--timeout", str(GUEST_SECONDS), "--", "env", f"DAT_TEST_IA=dapple-{device}0-1"]
    if sockets:
        conf = os.path.abspath("verbs_adapter/socket_cm/dat.conf")
        guest[-1:] = ["DAT_TEST_IA=rxe-sockets", f"DAT_OVERRIDE={conf}"]
    runs = [(label, label, [str(folder / path_of(label))]) for label in labels]
    if labels is RXE_TESTS:
        user = os.path.abspath("test/ordinary_user")
        runs += [(f"{x} as an ordinary user", x, [user, path_of(x)]) for x in RXE_USER_TESTS]
    for name, label, command in runs:
        status, log = tee([*guest, *command], cwd=runfiles_of(label, folder))
        tally.add_test(name, log, error_of(status))


def programs(patterns: str, device: Optional[str], tally: Tally) -> None:
    command = ["test/programs/run", *patterns.split()]
    names = subprocess.check_output([*command, "--list"], text=True).split()
    if device and not guest_is_ready(tally, device, len(names)):
        return
    if not (folder := build(tally)):
        return
    status, log = tee([*command, f"--bazel-bin={folder}"])
    passed = set(re.findall(r"^PASS (\S+)", log, re.MULTILINE))
    for name in names:
        if name in passed:
            tally.passed += 1
        else:
            tally.fail(f"test/programs/run {name}")
    if status and not tally.failed:
        tally.fail(f"test/programs/run ended with status {status}")


def installs(tally: Tally) -> None:
    status, log = tee(["test/install/run"])
    tally.passed += len(re.findall(r"^PASS ", log, re.MULTILINE))
    for name in re.findall(r"^FAIL (.+)", log, re.MULTILINE):
        tally.fail(f"test/install/run {name}")
    for reason in re.findall(r"^SKIP (.+)", log, re.MULTILINE):
        tally.skip(reason)
    if status and not tally.failed:
        tally.fail(f"test/install/run ended with status {status}")


class Part(NamedTuple):
    about: str
    run: Callable[[Tally], None]


def sanitized(config: str) -> Callable[[Tally], None]:
    return functools.partial(bazel_tests, sanitizer_flags(config))


PARTS = {
    "host": Part("every Bazel test", functools.partial(bazel_tests, [])),
    "user": Part("the suites on the software IAs, as an ordinary user under limits", user_tests),
    "install": Part("the packages, a fresh clone and another Bazel workspace", installs),
    "shm-programs": Part(
        "Debian's DAPL programs on dapple-shm", functools.partial(programs, "shm*", None)
    ),
    "tcp-programs": Part(
        "Debian's DAPL programs on dapple-tcp and dapple",
        functools.partial(programs, "tcp* dapple*", None),
    ),
    # With a second CPU, rxe can show a write's last byte before the rest.
    "rxe": Part("the API suite on Soft-RoCE", functools.partial(guest_tests, "rxe", 1)),
    "rxe-sockets": Part(
        "the API suite on Soft-RoCE, with the socket connection manager",
        functools.partial(guest_tests, "rxe", 1, sockets=True),
    ),
    "siw": Part("the API suite on the kernel's iWARP", functools.partial(guest_tests, "siw", 2)),
    "rxe-programs": Part(
        "Debian's DAPL programs on Soft-RoCE", functools.partial(programs, "rxe*", "rxe")
    ),
    "siw-programs": Part(
        "Debian's DAPL programs between dapple-tcp and Debian's DAPL on siw",
        functools.partial(programs, "siw*", "siw"),
    ),
    "asan": Part("the Bazel tests under ASan and UBSan", sanitized("asan")),
    "tsan": Part("the Bazel tests under TSan", sanitized("tsan")),
}
SANITIZERS = ["asan", "tsan"]
DEFAULT_PARTS = "With no argument, all but the last two."


def chosen(names: list[str]) -> list[str]:
    if names == ["all"]:
        return list(PARTS)
    return names or [name for name in PARTS if name not in SANITIZERS]


def run_part(name: str, total: Tally) -> str:
    """Returns the part's line in the summary."""
    print(f"\n== {name}: {PARTS[name].about}", flush=True)
    start = time.monotonic()
    tally = Tally(name)
    PARTS[name].run(tally)
    total.passed += tally.passed
    total.failed += tally.failed
    total.skipped += tally.skipped
    total.notes += tally.notes
    return f"{name:14}{tally.summary()} in {time.monotonic() - start:.0f} s"


def main(names: list[str]) -> int:
    if not set(chosen(names)) <= set(PARTS):
        wants_help = names in (["-h"], ["--help"])
        lines = [f"  {name:14}{part.about}" for name, part in PARTS.items()]
        usage = "\n".join(["usage: scripts/test [all | PART...]", *lines, DEFAULT_PARTS])
        print(usage, file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2

    os.environ["DAPPLE_TCP_INTERFACE"] = "lo"
    total = Tally()
    rows = []
    parts = chosen(names)
    to_compile = [name for name in parts if name in SANITIZERS]
    with ThreadPoolExecutor(1) as background:
        for name in parts:
            # Bazel takes one command at a time, and after this a guest's part gives it none.
            if name.startswith(("rxe", "siw")) and build_once():
                background.map(compile_ahead, to_compile)
                to_compile = []
            rows.append(run_part(name, total))
    print("", *rows, *total.notes, total.summary(), sep="\n")
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
