"""Runs a program under hooks, in a folder of its own."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any, NamedTuple

EXERCISE = Path("test/hooks/exercise").absolute()
EXAMPLE = str(Path("examples/hook/registered_memory.so").absolute())


class Result(NamedTuple):
    pid: int
    out: str
    err: str


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(
        self,
        steps: str,
        ia: str = "dapple-shm",
        program: Path = EXERCISE,
        **settings: str,
    ) -> "subprocess.Popen[bytes]":
        """A setting in lower case is a DAPPLE_ variable."""
        env = {x if x.isupper() else f"DAPPLE_{x.upper()}": y for x, y in settings.items()}
        # Many of the runs leave their IA open on purpose.
        env["ASAN_OPTIONS"] = "detect_leaks=0"
        env["TSAN_OPTIONS"] = "halt_on_error=1:report_thread_leaks=0:atexit_sleep_ms=0:die_after_fork=0"
        return subprocess.Popen(
            [str(program), ia, *steps.split()],
            env={**os.environ, **env},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def finish(self, child: "subprocess.Popen[bytes]", status: int = 0) -> Result:
        with child:
            try:
                out, err = (x.decode("latin-1") for x in child.communicate(timeout=50))
            finally:
                child.kill()
        self.assertEqual(child.returncode, status, out + err)
        self.assertNotRegex(err, r"[^ -~\n]")
        return Result(child.pid, out, err)

    def exercise(self, steps: str, status: int = 0, **options: Any) -> Result:
        return self.finish(self.start(steps, **options), status)

    def load(self, name: str) -> Any:
        return json.loads((self.folder / name).read_text(encoding="ascii"))

    def assert_lines(self, text: str, *patterns: str) -> None:
        """In a pattern, * stands for any text within the line."""
        for pattern in patterns:
            self.assertRegex(text, ".*".join(map(re.escape, pattern.split("*"))))

    def assert_refused(self, message: str, **settings: str) -> None:
        result = self.exercise("", status=1, **settings)
        self.assertEqual(result.out, "dat_ia_openv: DAT_INVALID_PARAMETER\n")
        self.assertEqual(len(result.err.splitlines()), 1, result.err)
        self.assertIn(message, result.err)
