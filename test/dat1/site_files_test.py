#!/usr/bin/env python3
"""Which dat.conf files DAT 1.2 programs, DAT 2.0 programs and the command read. Each case has an
empty /etc of its own, in a mount namespace."""

import json
import os
import subprocess
import sys
import unittest
from pathlib import Path

DAT1, DAT2, DAPPLE = "test/dat1/opener1", "test/dat1/opener2", "tool/dapple"
VENDOR = str(Path("test/dat1/libdat1_provider.so").absolute())

ETC, RDMA, OFED = "/etc/dat.conf", "/etc/rdma/dat.conf", "/etc/ofed/dat.conf"
COMPAT, OFED_COMPAT = "/etc/rdma/compat-dapl/dat.conf", "/etc/ofed/compat-dapl/dat.conf"
SHM, TCP, NONE = "dapple-shm", "dapple-tcp", "DAT_PROVIDER_NOT_FOUND"


def line(name: str, api: str, data: str = SHM, library: str = "libdapple.so.2") -> str:
    return f'{name} {api} threadsafe default "{library}" any.1.0 "{data}" ""\n'


def dead(name: str, api: str) -> str:
    return line(name, api, "absent0 1", "libdaplscm.so.1")


def write(path: str, *lines: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(lines), encoding="utf-8")


def run(*command: str, **extra: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, env={"DAPPLE_TCP_INTERFACE": "lo", **extra},
                          capture_output=True, text=True, timeout=50, check=False)


class Site(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        subprocess.run(["mount", "-n", "-t", "tmpfs", "site", "/etc"], check=True)

    def opens(self, program: str, *names: str, **extra: str) -> list[str]:
        done = run(program, *names, **extra)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.split()

    def listed(self, program: str) -> list[str]:
        return [name for name in self.opens(program) if not name.startswith("dapple")]


class ProgramTest(Site):
    def test_each_file_alone(self) -> None:
        for path in (ETC, RDMA, OFED, COMPAT, OFED_COMPAT):
            with self.subTest(path):
                write(path, line("one", "u1.2"), line("two", "u2.0", TCP))
                for_dat2 = "compat" not in path
                self.assertEqual(self.opens(DAT1, "one", "two"), [SHM, TCP])
                self.assertEqual(self.listed(DAT1), ["one", "two"])
                self.assertEqual(self.opens(DAT2, "one", "two"), [NONE, TCP if for_dat2 else NONE])
                self.assertEqual(self.listed(DAT2), ["two"] if for_dat2 else [])
            os.remove(path)

    def test_the_order_of_the_files(self) -> None:
        for program, paths in ((DAT1, [ETC, COMPAT, OFED_COMPAT, RDMA, OFED]),
                               (DAT1, [RDMA, COMPAT, OFED_COMPAT, OFED]),
                               (DAT1, [COMPAT, OFED_COMPAT, OFED]),
                               (DAT2, [ETC, RDMA, OFED])):
            self.setUp()
            names = [f"ia{n}" for n in range(len(paths))]
            # Each file is the first to have one name, and repeats the earlier files' names.
            for n, path in enumerate(paths):
                write(path, line(names[n], "u2.0"), *(line(x, "u2.0", TCP) for x in names[:n]))
            self.assertEqual(self.opens(program, *names), [SHM] * len(names), paths)
            self.assertEqual(self.listed(program), names, paths)

    def test_dat_override_means_that_file_alone(self) -> None:
        for path in (ETC, RDMA, OFED, COMPAT, OFED_COMPAT):
            write(path, line("site", "u2.0"))
        write("/etc/mine", line("mine", "u2.0"))
        for program in (DAT1, DAT2):
            self.assertEqual(self.opens(program, "site", "mine", DAT_OVERRIDE="/etc/mine"),
                             [NONE, SHM])
            self.assertEqual(self.opens(program, "site", DAT_OVERRIDE="/etc/absent"), [NONE])
            self.assertEqual(self.opens(program, "site", DAT_OVERRIDE=COMPAT), [SHM])

    def test_the_main_files_u2_line_comes_before_a_further_u1_line(self) -> None:
        write(RDMA, line("both", "u2.0"))
        write(COMPAT, line("both", "u1.2", TCP))
        self.assertEqual(self.opens(DAT1, "both"), [SHM])

    def test_only_the_main_file_redefines_a_built_in_name(self) -> None:
        for path in (OFED, COMPAT):
            write(path, line(SHM, "u2.0", TCP), line("dapple", "u2.0", "absent"))
        for program in (DAT1, DAT2):
            self.assertEqual(self.opens(program, SHM), [SHM])
            self.assertEqual(self.opens(program), self.opens(program, DAT_OVERRIDE=os.devnull))
        write(RDMA, line(SHM, "u2.0", TCP))
        self.assertEqual(self.opens(DAT1, SHM), [TCP])

    def test_a_further_file_serves_what_the_main_one_cannot(self) -> None:
        write(ETC, line("old", "u1.2"), line("gone", "u2.0", library="libabsent.so"))
        write(RDMA, line("old", "u2.0", TCP))
        write(COMPAT, line("gone", "u1.2", "vendors", VENDOR))
        self.assertEqual(self.opens(DAT1, "old", "gone"), [SHM, "vendors"])
        self.assertEqual(self.opens(DAT2, "old", "gone"), [TCP, NONE])

    def test_a_missing_device_stays_an_error(self) -> None:
        write(RDMA, dead("ib", "u2.0"))
        write(COMPAT, line("ib", "u1.2", TCP))
        self.assertEqual(self.opens(DAT1, "ib"), [NONE])

    def test_the_list_keeps_its_order_with_dead_lines_last(self) -> None:
        write(RDMA, dead("dead1", "u2.0"), dead("dead2", "u2.0"),
              line("vendor", "u2.0", library="libabsent.so"), line("works", "u2.0"))
        self.assertEqual(self.listed(DAT1), ["works", "vendor", "dead1", "dead2"])
        write(COMPAT, dead("dead3", "u1.2"), line("dead2", "u1.2"), line("added", "u1.2"))
        self.assertEqual(self.listed(DAT1), ["works", "vendor", "added", "dead1", "dead2", "dead3"])

    def test_a_problem_names_its_file_and_reaches_only_those_who_need_the_file(self) -> None:
        write(RDMA, line("two", "u2.0"))
        write(COMPAT, line("one", "u1.2"), "bad line\n")
        for command in ([DAT2], [DAT2, "two"], [DAT1, "two", SHM]):
            self.assertEqual(run(*command).stderr, "", command)
        for name in ("one", "unknown"):
            self.assertNotIn("skipped", run(DAT2, name).stderr)
        for command in ([DAT1], [DAT1, "one", "one"]):
            self.assertRegex(run(*command).stderr,
                             rf'\Adapple: \[\S+\] "{COMPAT}", line 2, is skipped: .*\n\Z')

    def test_an_unreadable_file_does_not_stop_the_next(self) -> None:
        os.makedirs(COMPAT)
        write(OFED_COMPAT, line("one", "u1.2"))
        done = run(DAT1, "one")
        self.assertEqual(done.stdout.split(), [SHM])
        self.assertIn(f'cannot read "{COMPAT}": Is a directory', done.stderr)

    def test_a_linked_file_is_read_once_and_for_both_versions(self) -> None:
        write(OFED, line("two", "u2.0"), "bad line\n")
        os.makedirs(Path(COMPAT).parent)
        os.symlink(OFED, COMPAT)
        os.symlink("absent", ETC)
        for program in (DAT1, DAT2):
            self.assertEqual(self.opens(program, "two"), [SHM])
            self.assertEqual(run(program).stderr.count("skipped"), 1)
        os.link(OFED, RDMA)
        self.assertRegex(run(DAT1).stderr, rf'\Adapple: \[\S+\] "{RDMA}", line 2.*\n\Z')

    def test_the_hint_for_an_unknown_name(self) -> None:
        write(COMPAT, line("cluster", "u1.2"))
        self.assertIn('the nearest is "cluster"', run(DAT1, "clutser").stderr)
        self.assertIn('no IA is named "clutser". Give it', run(DAT2, "clutser").stderr)
        self.assertIn(f'only DAT 1.2 programs read "{COMPAT}"', run(DAT2, "cluster").stderr)


class CommandTest(Site):
    def setUp(self) -> None:
        super().setUp()
        write(RDMA, line("two", "u2.0"), line("gone", "u2.0", library="libabsent.so"))
        write(COMPAT, line("one", "u1.2", TCP), dead("ib", "u1.2"), line("two", "u1.2", TCP),
              line(SHM, "u1.2", TCP), line("gone", "u1.2"))

    def test_json(self) -> None:
        info = json.loads(run(DAPPLE, "info", "--json").stdout)
        self.assertEqual(info["dat_conf"], RDMA)
        self.assertEqual(info["dat_confs"], [
            {"path": RDMA, "dat1_only": False, "working": ["two"], "dead": ["gone"], "hidden": []},
            {"path": COMPAT, "dat1_only": True, "working": ["one", "gone"], "dead": ["ib"],
             "hidden": ["two", SHM]}])
        self.assertEqual([(ia["name"], ia.get("device")) for ia in info["ias"] if ia["library"]],
                         [("two", SHM), ("gone", SHM), ("one", TCP), ("ib", None)])
        os.remove(RDMA)
        self.assertIsNone(json.loads(run(DAPPLE, "info", "--json").stdout)["dat_conf"])

    def test_info(self) -> None:
        text = run(DAPPLE, "info").stdout
        title = f"{COMPAT}, for DAT 1.2 programs only"
        self.assertRegex(text, rf"\ndat.conf +{RDMA}\n +{title}\n")
        self.assertRegex(text, rf"(?s)\ntwo\n.*\nFrom {title}:\n  hidden +two, {SHM}\n"
                               r"\none\n.*\nib cannot open: ")

    def test_doctor(self) -> None:
        write(OFED_COMPAT, "bad line\n")
        done = run(DAPPLE, "doctor")
        for finding in (f'ok +dat.conf: "{RDMA}" has 1 working line$',
                        f'ok +dat.conf: "{COMPAT}" has 2 working lines, for DAT 1.2 programs only',
                        f'warning +dat.conf: "{COMPAT}" has a dead line, "ib"',
                        f'warning +dat.conf: "{COMPAT}" has 2 hidden lines, such as "two"',
                        f'FAILED +dat.conf: "{OFED_COMPAT}", line 1, is skipped',
                        f'ok +one: two processes .* on "{TCP}"'):
            self.assertRegex(done.stdout, "(?m)^" + finding)
        self.assertEqual((done.returncode, done.stdout.count("FAILED")), (1, 1), done.stdout)


def main() -> None:
    unshare = ["unshare", "--mount", "--map-root-user"]
    if sys.argv[1:2] == ["--inside"]:
        del sys.argv[1]
        unittest.main()
    elif subprocess.run([*unshare, "true"], check=False).returncode != 0:
        print("SKIP the site's dat.conf files: no mount namespace is to be had")
    else:
        os.execvp(unshare[0], [*unshare, sys.executable, __file__, "--inside", *sys.argv[1:]])


if __name__ == "__main__":
    main()
