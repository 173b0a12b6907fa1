#!/usr/bin/python3
"""Holds include/dat to the sizes, offsets and constants in dat1_abi.txt.

No distribution ships the DAT 1.2 headers any more, so that file stands in for them. Run this from
the root of the repository.
"""

import re
import subprocess
import unittest
from pathlib import Path

TABLE = re.sub(r"(?m)^#.*", "", Path("test/abi/dat1_abi.txt").read_text())


def claims() -> list[str]:
    """The table, as C expressions."""
    result = []
    for name, size, members in re.findall(r"(?m)^(\w+) (\d+):(.*(?:\n .*)*)", TABLE):
        result.append(f"sizeof({name}) == {size}")
        for member in members.split():
            field, at, offset = member.partition("@")
            result.append(f"offsetof({name}, {field}) == {offset}" if at
                          else member.replace("=", " == "))
    return result


def gcc(option: str, source: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["gcc", option, "-I", "include", "-x", "c", "-"], text=True,
                          input=f"#include <dat/dat_registry.h>\n{source}", capture_output=True)


class Dat1AbiTest(unittest.TestCase):
    def test_the_headers_agree_with_the_table(self) -> None:
        self.assertEqual(len(claims()), len(re.findall("[:@=]", TABLE)))
        result = gcc("-fsyntax-only",
                     "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims()))
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_the_table_has_every_type_and_member(self) -> None:
        types = re.findall(r"\{([^{}]*)\} (DAT_\w+);", gcc("-E", "").stdout)
        self.assertEqual(types[0][1], "DAT_RETURN_TYPE")
        for body, name in types:
            members = re.findall(r"\b([A-Za-z]\w*)(?:\[\d+\])*\s*(?:[;,=]|\Z)", body)
            self.assertEqual({name, *members} - set(re.findall(r"\w+", TABLE)), set())


if __name__ == "__main__":
    unittest.main()
