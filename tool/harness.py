"""What the tests of the dapple command share. They run at the root of their runfiles."""

import os
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Optional

BUILT = Path("tool/dapple").absolute()
LIBRARIES = ["dapl/registry/libdat2.so.2", "dapl/dat1/libdat.so.1", "tool/run/libdapple-run.so"]

Done = subprocess.CompletedProcess[str]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """With no dat.conf, and off the host's real interfaces."""
    return {"PATH": "/usr/sbin:/usr/bin:/bin", "DAPPLE_TCP_INTERFACE": "lo",
            "DAT_OVERRIDE": os.devnull, **extra}


def call(command: Sequence[object], before: Optional[Callable[[], object]] = None,
         **extra: str) -> Done:
    """`before` runs in the new process, ahead of the command."""
    return subprocess.run([str(word) for word in command], env=environment(extra),
                          preexec_fn=before, capture_output=True, text=True,
                          errors="surrogateescape", timeout=100, check=False)


def dapple(*arguments: object, **extra: str) -> Done:
    return call([BUILT, *arguments], None, **extra)


def install(prefix: Path) -> Path:
    """Lays out bin/ beside lib/, and returns the command."""
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib").mkdir()
    for library in LIBRARIES:
        shutil.copy(library, prefix / "lib")
    return Path(shutil.copy(BUILT, prefix / "bin"))


def compile_c(output: Path, source: str, *flags: object) -> Path:
    output.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-x", "c", "-", "-x", "none", "-o", output, *map(str, flags)],
                   input=source, text=True, check=True)
    return output


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        # Not under TEST_TMPDIR, which an ordinary user cannot reach.
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/tmp"))).resolve()
        self.folder.chmod(0o755)

    def output(self, done: Done) -> str:
        """Of a command that must succeed in silence."""
        self.assertEqual((done.returncode, done.stderr), (0, ""), done.stdout)
        return done.stdout

    def assert_refused(self, done: Done, status: int, words: str) -> None:
        self.assertEqual((done.returncode, done.stdout), (status, ""), done.stderr)
        self.assertIn(words, done.stderr)
        self.assert_plain(done.stderr)

    def assert_plain(self, text: str) -> None:
        self.assertRegex(text, r"\A[ -~\n]*\Z")
