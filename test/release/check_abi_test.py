#!/usr/bin/python3
"""Shows that check_abi.py catches each kind of break in a small library, and allows additions."""

import subprocess
import tempfile
import unittest
from pathlib import Path

CHECK = Path("test/release/check_abi.py").absolute()

FILES = {
    "include/dat2/small.h": """
#include <stdint.h>
#define DAT_LIMIT (1 << 4)
#define DAT_NAME "small"
#define DAT_CALL(a, b) dat_open(a, b)
typedef uint32_t DAT_KEY;
typedef int (*DAT_FUNC)(DAT_KEY key);
enum dat_state { DAT_IDLE, DAT_BUSY };
struct dat_pair { int first; int second; union { char text[8]; long number; } as; };
struct dapple_table { long size; int entry; };
int dat_open(struct dat_pair* pair, DAT_KEY key);
""",
    "small.c": "void dat_open(void) {} void dat_close(void) {} void dat_more(void) {}",
    "small.lds": "DAT_2.0 { global: dat_open; dat_close; local: *; };",
    "options": "-Wl,-soname,libsmall.so.2",
}

# The edit, and what must be said of it.
BREAKS = [
    ("dat_close; local", "local", "symbol dat_close@DAT_2.0 was function, and is gone"),
    ("DAT_2.0", "DAT_2.1", "symbol dat_open@DAT_2.0 was function, and is gone"),
    ("libsmall.so.2", "libsmall.so.3", "soname was libsmall.so.2, and is libsmall.so.3"),
    ("pair, DAT_KEY key", "pair, long key", "and is int(struct dat_pair*, long int)"),
    ("(DAT_KEY key)", "(void)", "typedef DAT_FUNC was int(DAT_KEY)*, and is int()*"),
    ("uint32_t", "int32_t", "typedef DAT_KEY was unsigned int, and is int"),
    ("1 << 4", "1 << 5", "DAT_LIMIT was 0x00000010, and is 0x00000020"),
    ('"small"', '"large"', 'DAT_NAME was "small", and is "large"'),
    ("DAT_CALL(a, b)", "DAT_CALL(a)", "DAT_CALL was macro of 2, and is macro of 1"),
    ("DAT_IDLE,", "DAT_IDLE, DAT_NEW,", "DAT_BUSY was 1, and is 2"),
    ("first; int second", "second; int first", "dat_pair.first was int at 0, and is int at 4"),
    ("} as;", "} as; int third;", "struct dat_pair was 16 bytes, and is 24 bytes"),
    ("int entry;", "long early; int entry;", "entry was int at 8, and is int at 16"),
    ("text[8]", "text[7]", "text was char[8] at 0, and is char[7] at 0"),
]

HARMLESS = [
    ("dat_close; local: *; };", "dat_close; local: *; }; DAT_2.1 { dat_more; } DAT_2.0;"),
    ("DAT_BUSY", "DAT_BUSY, DAT_NEW"),
    ("long number;", "long number; double real;"),
    ("(1 << 4)", "16\n#define DAT_MORE 1\nint dat_more(void);"),
    ("int entry;", "int entry; long later;"),
    ("uint32_t", "unsigned"),
    ("* pair,", "* renamed,"),
]


class CheckTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        (self.root / "include/dat2").mkdir(parents=True)
        (self.root / "test/release/released").mkdir(parents=True)

    def check(self, edits: list[tuple[str, str]], *options: str) -> tuple[int, str]:
        files = dict(FILES)
        for old, new in edits:
            (name,) = (name for name, text in files.items() if old in text)
            files[name] = files[name].replace(old, new)
        for name, text in files.items():
            (self.root / name).write_text(text)
        link = "gcc -shared -fPIC small.c @options -Wl,--version-script=small.lds -o libsmall.so.2"
        subprocess.run(link.split(), cwd=self.root, check=True)
        result = subprocess.run([CHECK, *options, "libsmall.so.2"], cwd=self.root, text=True,
                                stdout=subprocess.PIPE)
        return result.returncode, result.stdout

    def test_each_break_is_named(self) -> None:
        self.assertEqual(self.check([], "--record")[0], 0)
        # Neighbours in the list would hide each other.
        for breaks in BREAKS[::2], BREAKS[1::2]:
            status, output = self.check([(old, new) for old, new, _ in breaks])
            for _, _, message in breaks:
                self.assertIn(message, output)
            self.assertEqual(status, 1)

    def test_additions_pass_and_bind_once_recorded(self) -> None:
        self.check([], "--record")
        self.assertRegex(self.check(HARMLESS, "--record")[1], "hold, and 6 are new")
        status, output = self.check([])
        self.assertIn("DAT_NEW was 2, and is gone", output)
        self.assertEqual(status, 1)

    def test_recording_does_not_hide_a_break(self) -> None:
        self.check([], "--record")
        self.assertEqual(self.check([("1 << 4", "1 << 5")], "--record")[0], 1)
        self.assertEqual(self.check([])[0], 0)

    def test_a_missing_baseline_fails(self) -> None:
        self.assertEqual(self.check([])[0], 1)


if __name__ == "__main__":
    unittest.main()
