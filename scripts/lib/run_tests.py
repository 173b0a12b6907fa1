"""Runs the parts of the test suite and counts their results, for scripts/test."""

import functools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable, NamedTuple, Optional
from urllib.parse import unquote, urlparse

from tally import Tally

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
    "//test/rdma_core:old_release_test",
    "//verbs_adapter:removal_test",
]
SOCKET_TESTS = ["//test/api:api_test", "//verbs_adapter/socket_cm:manager_test"]
INFINIBAND_TESTS = [
    "//test/api:api_test",
    "//test/dat1:dat1_test",
    "//test/mpi:mpi_test",
    "//test/infiniband:doctor_test",
    "//test/infiniband:infiniband_test",
]
# So that a dead peer shows within the tests' 2 s. rxe takes 7 retries to mean for ever.
QUICK_PROBES = ["DAPPLE_UCM_PROBE_MS=300", "DAPL_ACK_TIMER=14", "DAPL_ACK_RETRY=6"]
# The tests that an ordinary user runs, with their IAs.
SOFTWARE_IAS = ["dapple-shm", "dapple-tcp", "dapple"]
USER_TESTS = {
    "//test/api:api_test": SOFTWARE_IAS,
    "//test/dat1:dat1_test": SOFTWARE_IAS,
    "//test/mpi:mpi_test": SOFTWARE_IAS,
    "//test/faults:faults_test": ["dapple-shm"],
}
RXE_USER_TESTS = ["//test/dat1:dat1_test", "//test/mpi:mpi_test"]
# The oldest and the newest that conda-forge has.
RDMA_CORE_RELEASES = ["28.9", "65"]
AARCH64_RUNS = ["abi", "ring", "stopped", "api dapple-shm", "api dapple-tcp", "api dapple 65536"]
PROGRAMS = [*LIBRARIES, "//test/programs:own_programs"]
GUEST_SECONDS = 600
HOST_SECONDS = 300
CANNOT_RUN = 77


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


def run_quietly(command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    """For a command that runs beside others."""
    return subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        **options,
    )


@functools.cache
def build_once() -> Optional[Path]:
    """Builds all that is run outside Bazel. Returns the folder that holds the results."""
    targets = [*RXE_TESTS, *SOCKET_TESTS, *INFINIBAND_TESTS, *USER_TESTS, *PROGRAMS]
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
        tally.cannot_run("no guest: " + "; ".join(result.stderr.splitlines()[-2:]), tests)
    return result.returncode == 0


def bazel_tests(flags: list[str], tally: Tally) -> None:
    with tempfile.TemporaryDirectory() as folder:
        record = Path(folder, "events.json")
        record.touch()
        flags = [*flags, "--keep_going", "--nocache_test_results"]
        command = ["tools/bazel", "test", *flags, f"--build_event_json_file={record}", "//..."]
        status = subprocess.run(command).returncode
        events = [json.loads(line) for line in record.read_text().splitlines()]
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


def report(name: str, result: subprocess.CompletedProcess[str], tally: Tally) -> None:
    error = error_of(result.returncode)
    print(f"{result.stdout if error else ''}{name}: {error or 'passed'}", flush=True)
    tally.add_test(name, result.stdout, error)


def user_tests(tally: Tally) -> None:
    if not (folder := build(tally)):
        return

    def run(label: str, runfiles: Path, ia: str) -> subprocess.CompletedProcess[str]:
        command = ["timeout", str(HOST_SECONDS), os.path.abspath("test/ordinary_user")]
        environment = os.environ | {"DAT_TEST_IA": ia}
        return run_quietly([*command, path_of(label)], cwd=runfiles, env=environment)

    with ThreadPoolExecutor(2) as pool:
        runs = {
            f"{label} on {ia}": pool.submit(run, label, runfiles_of(label, folder), ia)
            for label, ias in USER_TESTS.items()
            for ia in ias
        }
        for name, future in runs.items():
            report(name, future.result(), tally)


def on_sockets(_: Path) -> list[str]:
    conf = os.path.abspath("verbs_adapter/socket_cm/dat.conf")
    return ["DAT_TEST_IA=rxe-sockets", f"DAT_OVERRIDE={conf}"]


def on_infiniband(folder: Path) -> list[str]:
    conf = os.path.abspath("test/infiniband/dat.conf")
    rig = folder / "test/infiniband/rig.so"
    return ["DAT_TEST_IA=rxe-ud", f"DAT_OVERRIDE={conf}", f"LD_PRELOAD={rig}", *QUICK_PROBES]


def guest_tests(
    device: str,
    labels: list[str],
    tally: Tally,
    settings: Optional[Callable[[Path], list[str]]] = None,
) -> None:
    """settings gives the tests' variables, in place of the device's built-in IA."""
    if not guest_is_ready(tally, device, len(labels)):
        return
    if not (folder := build(tally)):
        return
    # With a second CPU, rxe can show a write's last byte before the rest.
    cpus = 1 if device == "rxe" else 2
    guest = [os.path.abspath("test/guest/run"), "--device", device, "--cpus", str(cpus)]
    guest += ["--timeout", str(GUEST_SECONDS), "--", "env"]
    guest += settings(folder) if settings else [f"DAT_TEST_IA=dapple-{device}0-1"]
    runs = [(label, label, [str(folder / path_of(label))]) for label in labels]
    if labels is RXE_TESTS:
        user = os.path.abspath("test/ordinary_user")
        runs += [(f"{x} as an ordinary user", x, [user, path_of(x)]) for x in RXE_USER_TESTS]
    for name, label, command in runs:
        status, log = tee([*guest, *command], cwd=runfiles_of(label, folder))
        tally.add_test(name, log, error_of(status))


def rdma_core_tests(tally: Tally) -> None:
    label = "//test/api:api_test"
    if not guest_is_ready(tally, "rxe", len(RDMA_CORE_RELEASES)):
        return
    if not (folder := build(tally)):
        return
    for release in RDMA_CORE_RELEASES:
        name = f"{label} with rdma-core {release}"
        command = [os.path.abspath("test/rdma_core/in_guest"), release, path_of(label)]
        result = run_quietly(command, cwd=runfiles_of(label, folder))
        if result.returncode == CANNOT_RUN:
            print(result.stdout, flush=True)
            tally.cannot_run(f"{name}, which comes from conda-forge")
        else:
            report(name, result, tally)


def aarch64_tests(tally: Tally) -> None:
    script = "test/portability/on_aarch64"
    if (result := run_quietly([script, "build", "--jobs=1"])).returncode:
        print(result.stdout, flush=True)
        tally.fail("the build failed")
        return
    for name in AARCH64_RUNS:
        result = run_quietly(["timeout", str(HOST_SECONDS), script, *name.split()])
        report(f"{script} {name}", result, tally)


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
    "rxe": Part("the API suite on Soft-RoCE", functools.partial(guest_tests, "rxe", RXE_TESTS)),
    "rxe-sockets": Part(
        "the API suite on Soft-RoCE, with the socket connection manager",
        functools.partial(guest_tests, "rxe", SOCKET_TESTS, settings=on_sockets),
    ),
    "rxe-ud": Part(
        "the API suite on Soft-RoCE shown as InfiniBand, with the UD connection manager",
        functools.partial(guest_tests, "rxe", INFINIBAND_TESTS, settings=on_infiniband),
    ),
    "siw": Part(
        "the API suite on the kernel's iWARP", functools.partial(guest_tests, "siw", GUEST_TESTS)
    ),
    "rxe-programs": Part(
        "Debian's DAPL programs on Soft-RoCE", functools.partial(programs, "rxe*", "rxe")
    ),
    "siw-programs": Part(
        "Debian's DAPL programs between dapple-tcp and Debian's DAPL on siw",
        functools.partial(programs, "siw*", "siw"),
    ),
    "rdma-core": Part("the API suite with the oldest and newest rdma-core", rdma_core_tests),
    "aarch64": Part("the API suite, the ring and the ABI on emulated aarch64", aarch64_tests),
    "asan": Part("the Bazel tests under ASan and UBSan", sanitized("asan")),
    "tsan": Part("the Bazel tests under TSan", sanitized("tsan")),
}
SANITIZERS = ["asan", "tsan"]
# These need one core and print little, so they can run beside a guest.
SIDE_PARTS = ["rdma-core", "aarch64"]
ON_REQUEST = [*SIDE_PARTS, *SANITIZERS]
DEFAULT_PARTS = "With no argument, all but the last four."


def chosen(names: list[str]) -> list[str]:
    if names == ["all"]:
        return list(PARTS)
    return names or [name for name in PARTS if name not in ON_REQUEST]


def run_part(name: str) -> tuple[Tally, str]:
    """Returns the part's results, and its line in the summary."""
    print(f"\n== {name}: {PARTS[name].about}", flush=True)
    start = time.monotonic()
    tally = Tally(name)
    PARTS[name].run(tally)
    return tally, f"{name:14}{tally.summary()} in {time.monotonic() - start:.0f} s"


def run_parts(parts: list[str]) -> list[tuple[Tally, str]]:
    """Runs them in turn, but gives the core that a guest leaves idle to some of the later ones."""
    results = []
    beside: Optional[dict[str, Future[tuple[Tally, str]]]] = None
    with ThreadPoolExecutor(1) as background:
        for index, name in enumerate(parts):
            # Bazel takes one command at a time, and after this a guest's part gives it none.
            if beside is None and name.startswith(("rxe", "siw")) and build_once():
                later = parts[index:]
                background.map(compile_ahead, [x for x in later if x in SANITIZERS])
                beside = {x: background.submit(run_part, x) for x in later if x in SIDE_PARTS}
            results.append(beside[name].result() if beside and name in beside else run_part(name))
    return results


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
    for tally, row in run_parts(chosen(names)):
        total.passed += tally.passed
        total.failed += tally.failed
        total.skipped += tally.skipped
        total.notes += tally.notes
        rows.append(row)
    # Failures come last, where they are seen.
    notes = sorted(total.notes, key=lambda note: note.startswith("FAILED"))
    print("", *rows, *notes, total.summary(), sep="\n")
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
