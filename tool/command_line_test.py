#!/usr/bin/env python3
"""The command line, and that the manual and the completion keep in step with it."""

import functools
import json
import re
import unittest
from pathlib import Path

from harness import BUILT, Case, call, dapple


def help_of(command: tuple[str, ...]) -> str:
    return dapple(*command, "--help").stdout


@functools.cache
def words_of(command: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The flags, and the commands, that its help lists."""
    text = help_of(command).split("\nExamples:")[0]
    options, _, commands = text.partition("\nCommands:\n")
    return (re.findall(r"^  (?:-\w,)?(--[\w-]+)", options, re.MULTILINE),
            re.findall(r"^  (\w+)", commands, re.MULTILINE))


def commands_from(command: tuple[str, ...] = ()) -> list[tuple[str, ...]]:
    below = [each for name in words_of(command)[1] for each in commands_from((*command, name))]
    return [command, *below]


def plain_roff(file: str) -> str:
    return re.sub(r"\\f[A-Z]", "", Path(file).read_text()).replace("\\-", "-")


def complete(*words: str) -> list[str]:
    script = """source share/bash-completion/dapple; COMP_WORDS=(dapple "$@") COMP_CWORD=$#
                _dapple; printf '%s\n' "${COMPREPLY[@]}" """
    return sorted(set(call(["bash", "-c", script, "bash", *words]).stdout.split()))


class CommandLineTest(Case):
    def test_version(self) -> None:
        self.assertEqual(self.output(dapple("--version")), "dapple " + Path("VERSION").read_text())

    def test_every_command_has_help_with_examples(self) -> None:
        self.assertEqual(words_of(())[1], ["run", "info", "doctor", "bench", "topo"])
        self.assertIn("--no-overwrite", words_of(("topo", "discover"))[0])
        for command in commands_from():
            text = self.output(dapple(*command, "--help"))
            self.assertIn(" ".join(["Usage: dapple", *command]), text)
            self.assertRegex(text, rf"\nExamples:\n  dapple {''.join(command[:1])}")

    def test_a_wrong_line_is_named(self) -> None:
        for line, words in (
                ("", "one of these commands: run, info, doctor, bench, topo"),
                ("topo", "one of these commands: discover,"),
                ("docter", 'unknown command "docter"; the nearest is "doctor"'),
                ("bench latnecy", '"latnecy"; the nearest is "latency". See \'dapple bench --help'),
                ("info --jsno", 'unknown option "--jsno"; the nearest is "--json"'),
                ("info doctor", 'unexpected argument "doctor"'),
                ("run --adaptor=dapple true", '"--adaptor"; the nearest is "--adapter"'),
                ("run --adapter -- true", "--adapter"),
                ("run --", "give a program"),
                ("bench latency --op=send,wirte", 'the nearest is "write"'),
                ("bench latency --seconds=nan", "not a number"),
                ("bench latency --port=9", "--server"),
                ("topo show", "required"),
                ("\x1b[2J", r'"\x1b[2J"'),
                ("bench events --consumers=\x1b[2J\udcff", r"\x1b[2J\xff")):
            with self.subTest(line):
                self.assert_refused(dapple(*line.split()), 2, words)

    def test_output_that_is_lost_is_a_failure(self) -> None:
        for line in ("--version", "--help", "info", "info --settings --json", "doctor"):
            done = call(["sh", "-c", f'exec "$0" {line} >/dev/full', BUILT])
            self.assert_refused(done, 1, "cannot write")


class ManualTest(Case):
    def test_the_manual_page_has_each_command_with_its_flags(self) -> None:
        page = plain_roff("share/man/dapple.1")
        found: dict[tuple[str, ...], str] = {(): page.split(".SH OPTIONS")[1].split(".SH")[0]}
        for section in page.split(".SH COMMANDS")[1].split("\n.SH")[0].split('\n.SS "dapple ')[1:]:
            found[tuple(re.split(r'[^a-z ]', section)[0].split())] = section + " --help"
        self.assertCountEqual(found, commands_from())
        for command, section in found.items():
            flags, below = words_of(command)
            if command and below:
                flags = [flag for name in below for flag in words_of((*command, name))[0]]
                self.assertLessEqual(set(re.findall(r"--[\w-]+", section)), set(flags), command)
            else:
                self.assertEqual(set(re.findall(r"--[\w-]+", section)), set(flags), command)

    def test_the_pages_are_clean_roff(self) -> None:
        for page in ("dapple.1", "dapple.7", "dat.conf.5"):
            self.output(call(["groff", "-man", "-ww", "-Tutf8", "-z", f"share/man/{page}"]))

    def test_completion_offers_each_command_and_flag(self) -> None:
        for command in commands_from():
            flags, below = words_of(command)
            self.assertEqual([word for word in complete(*command, "-") if word != "--"],
                             sorted(flags), command)
            if below:
                self.assertEqual(complete(*command, ""), sorted(flags + below))

    def test_completion_offers_values(self) -> None:
        (self.folder / "fabric").touch()
        for words, expected in (
                (["run", "--adapter", "dapple-sh"], ["dapple-shm"]),
                (["run", "--hooks", "=", "trace,p"], ["trace,perf"]),
                (["run", "--adapter", "dapple", "--", "mkfif"], ["mkfifo"]),
                (["bench", "latency", "--size", ""], []),
                (["bench", "latency", "--op", "read", "--format", "="], ["csv", "json", "table"]),
                (["topo", "show", f"{self.folder}/fa"], [f"{self.folder}/fabric"])):
            self.assertEqual(complete(*words), expected)

    def test_the_settings_are_documented_as_they_are(self) -> None:
        rows, entries = [], []
        for each in json.loads(dapple("info", "--settings", "--json").stdout)["settings"]:
            name, default, takes = each["name"], each["default"] or "", each["takes"] or ""
            rows.append(f"| `{name}` | {default} | {takes} | {each['meaning']} |")
            entries.append(f".B {name}\n{each['meaning']}\n"
                           + (f"Takes {takes}.\n" if takes else "")
                           + (f"The default is {default}.\n" if default else ""))
        table = re.findall(r"^\| `DA\w+` \|.*", Path("docs/settings.md").read_text(), re.MULTILINE)
        self.assertEqual(table, rows)
        section = plain_roff("share/man/dapple.7").split(".SH ENVIRONMENT")[1].split(".SH")[0]
        self.assertEqual(section.split(".TP\n")[1:], entries)


if __name__ == "__main__":
    unittest.main()
