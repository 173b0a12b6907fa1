"""Counts the results of one part of the test suite."""

import os
import re
import textwrap
from dataclasses import dataclass, field
from typing import Optional

MOST_CHECKS_SHOWN = 5


def failed_checks(log: str) -> str:
    """doctest's first failures, each under its case's name, for one who has only the log's end."""
    lines, case = [], ""
    pattern = r"^TEST CASE: +(.+)|^(.+ ERROR: .+(?:\n  .+)*)"
    for title, check in re.findall(pattern, log, re.MULTILINE):
        case = title or case
        if check:
            lines.append(f"\n{case}\n{textwrap.indent(check, '  ')}")
    return textwrap.indent("".join(lines[:MOST_CHECKS_SHOWN]), " " * 8)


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

    def cannot_run(self, why: str, count: int = 1) -> None:
        """Something that the tests need is missing, which CI must not overlook."""
        (self.fail if os.environ.get("CI") == "true" else self.skip)(why, count)

    def add_test(self, name: str, log: str, error: Optional[str]) -> None:
        """Counts a test's doctest cases, or the test as one if it is not doctest's."""
        # The last one: a child process may have printed a summary of its own.
        summaries = re.findall(r"test cases:.*?(\d+) passed.*?(\d+) failed \|(?: *(\d+) sk)?", log)
        passed, failed, disabled = 0 if error else 1, 0, 0
        if summaries:
            passed, failed, disabled = (int(number or 0) for number in summaries[-1])
        if failed:
            self.fail(f"{name}: {failed} of {passed + failed} cases{failed_checks(log)}", failed)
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
