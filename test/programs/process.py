"""A child process whose output is collected as it is printed."""

import os
import pty
import signal
import subprocess
import threading
import tty
from pathlib import Path


class Process:
    def __init__(self, arguments: list[str], env: dict[str, str], loader_log: Path) -> None:
        self.arguments = arguments
        self._chunks: list[bytes] = []
        # On a terminal stdio flushes each line, so a crash loses nothing.
        reader, writer = pty.openpty()
        tty.setraw(writer)
        try:
            self._child = subprocess.Popen(
                arguments,
                env=env | {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(loader_log)},
                stdin=subprocess.PIPE,
                stdout=writer,
                stderr=writer,
            )
        finally:
            os.close(writer)
        self._loader_log = Path(f"{loader_log}.{self._child.pid}")
        self._thread = threading.Thread(target=self._collect, args=(reader,), daemon=True)
        self._thread.start()

    def _collect(self, reader: int) -> None:
        try:
            while chunk := os.read(reader, 65536):
                self._chunks.append(chunk)
        except OSError:
            pass  # A terminal reports its end as EIO.
        finally:
            os.close(reader)

    def run_only_when_idle(self) -> None:
        """Call it at once: only the threads that it has yet to start inherit this."""
        os.sched_setscheduler(self._child.pid, os.SCHED_IDLE, os.sched_param(0))

    def end_input(self) -> None:
        if self._child.stdin:
            self._child.stdin.close()

    def output(self) -> str:
        return b"".join(self._chunks).decode(errors="replace")

    def loader_log(self) -> str:
        return self._loader_log.read_text() if self._loader_log.exists() else ""

    def running(self) -> bool:
        return self._child.poll() is None

    def failed(self) -> bool:
        return bool(self._child.poll())

    def stop(self) -> list[str]:
        """Ends the process if need be, and returns the faults in how it ended."""
        status = self._child.poll()
        self.end_input()
        self._child.kill()
        self._child.wait()
        self._thread.join(timeout=5)
        if status is None:
            return ["did not finish, and was killed"]
        if status < 0:
            return [f"died of {signal.Signals(-status).name}"]
        return [f"exit status {status}"] if status else []
