#!/usr/bin/env python3
"""`dapple run`: whose libraries a program gets, and that nothing else about it changes."""

import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import BUILT, LIBRARIES, Case, call, compile_c, dapple, environment, install

# Prints the file that its dat_ia_openv comes from: by its linking, or by dlopen of its argument.
PROGRAM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int dat_ia_openv();
int main(int argc, char** argv) {
#ifdef LINKED
    void* call = dat_ia_openv;
#else
    void* library = dlopen(argv[1], RTLD_NOW);
    void* call = library ? dlsym(library, "dat_ia_openv") : 0;
#endif
    Dl_info where;
    return !dladdr(call, &where) || puts(realpath(where.dli_fname, 0)) < 0;
}
"""
SONAMES = {"libdat2.so.2": "DAT_2.0", "libdat.so.1": "DAT_1.2"}


class LibrariesTest(Case):
    decoys: Path

    @classmethod
    def setUpClass(cls) -> None:
        """Libraries of the same names, and programs whose RPATH leads to them."""
        cls.decoys = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        for soname, version in SONAMES.items():
            script = cls.decoys / "versions"
            script.write_text(version + " { global: *; };")
            for kind, flag in (("plain", "-O0"), ("versioned", f"-Wl,--version-script={script}")):
                library = compile_c(cls.decoys / kind / soname, "void dat_ia_openv(void) {}",
                                    "-shared", f"-Wl,-soname,{soname}", flag)
                library.with_suffix("").symlink_to(soname)
                compile_c(cls.decoys / f"{kind}-{soname}", PROGRAM, "-DLINKED", library,
                          f"-Wl,--disable-new-dtags,-rpath,{library.parent}")
        compile_c(cls.decoys / "plain/libdat2.sock", "void dat_ia_openv(void) {}", "-shared")
        for name, tags in (("rpath", "disable"), ("runpath", "enable")):
            compile_c(cls.decoys / name, PROGRAM, f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/plain")

    def check_wins(self, command: Path, own: dict[str, Path]) -> None:
        for soname in SONAMES:
            decoy = self.decoys / "plain" / soname
            programs: list[list[object]] = [
                [self.decoys / f"{kind}-{soname}"] for kind in ("plain", "versioned")]
            programs += [[self.decoys / "rpath", name] for name in (soname, decoy.stem, decoy)]
            # A launcher, which closes descriptors, starts this one.
            programs += [["python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])",
                          self.decoys / f"versioned-{soname}"]]
            for program in programs:
                with self.subTest(program):
                    self.assertIn(str(self.decoys), self.output(call(program)))
                    done = call([command, "run", "--", *program], LD_LIBRARY_PATH=str(decoy.parent))
                    self.assertEqual(self.output(done), f"{own[soname]}\n")

    def test_its_own_win_from_bazel_bin(self) -> None:
        self.check_wins(BUILT, {Path(each).name: Path(each).resolve() for each in LIBRARIES})

    def test_its_own_win_from_a_moved_tree(self) -> None:
        prefix = self.folder / "first"
        install(prefix)
        for name in ("moved", "my $LIB: a;b"):
            prefix = prefix.rename(self.folder / name)
            link = self.folder / f"link to {name}"
            link.symlink_to(prefix / "bin/dapple")
            self.check_wins(link, {soname: prefix / "lib" / soname for soname in SONAMES})

    def test_other_libraries_are_found_as_before(self) -> None:
        done = dapple("run", self.decoys / "runpath", "libdat2.sock")
        self.assertEqual(self.output(done), f"{self.decoys}/plain/libdat2.sock\n")

    def test_an_incomplete_tree_is_refused(self) -> None:
        command = install(self.folder)
        (self.folder / "lib/libdat.so.1").unlink()
        self.assert_refused(call([command, "run", "true"]), 1, "libdat.so.1 is not in the lib/")


class ProgramTest(Case):
    def test_arguments_pass_untouched(self) -> None:
        arguments = ["", "[a,b]", "--help", "--", "--adapter", "info", "a b\n", "\udcff", "++"]
        for line in ("run --adapter dapple -- printf %s|", "run --adapter dapple printf %s|"):
            done = dapple(*line.split(), *arguments)
            self.assertEqual(self.output(done), "|".join(arguments) + "|")

    def test_flags_replace_their_variables_and_lists_are_kept(self) -> None:
        done = dapple("run", "--adapter=dapple-shm", "--hooks", "trace,perf", "printenv",
                      "DAPPLE_ADAPTER", "DAPPLE_HOOKS", "LD_PRELOAD", "LD_LIBRARY_PATH",
                      DAPPLE_ADAPTER="wrong", LD_PRELOAD="libm.so.6", LD_LIBRARY_PATH="/mine")
        self.assertRegex(self.output(done),
                         r"\Adapple-shm\ntrace,perf\n/.+:libm.so.6\n/.+[^:]:/mine\n\Z")

    def test_a_bad_flag_starts_nothing(self) -> None:
        for flag, words in (("--adapter=shm", 'the nearest is "dapple-shm"'),
                            ("--adapter=dapple-\x1b-1", r'--adapter is "dapple-\x1b-1"'),
                            ("--hooks=perf,tarce", 'the nearest is "trace"')):
            self.assert_refused(dapple("run", flag, "echo", "started"), 2, words)

    def test_a_bad_variable_is_named_and_the_program_starts(self) -> None:
        done = dapple("run", "echo", "started", DAPPLE_HOOK="trace")
        self.assertEqual((done.returncode, done.stdout), (0, "started\n"))
        self.assertIn('"DAPPLE_HOOK" is not a setting; the nearest is "DAPPLE_HOOKS"', done.stderr)

    def test_the_status_is_the_programs(self) -> None:
        for script, status in (("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", -signal.SIGUSR1)):
            self.assertEqual(dapple("run", "sh", "-c", script).returncode, status)

    def test_signals_and_input_reach_the_program(self) -> None:
        script = "trap 'exit 7' TERM; read -r word; echo $word; while :; do sleep 0.01; done"
        with subprocess.Popen([BUILT, "run", "sh", "-c", script], env=environment({}), text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            self.addCleanup(process.kill)
            assert process.stdin and process.stdout
            print("ready", file=process.stdin, flush=True)
            heard = process.stdout.readline()
            process.terminate()
        self.assertEqual((heard, process.returncode), ("ready\n", 7))

    def test_the_process_is_otherwise_as_it_was(self) -> None:
        def prepare() -> None:
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        for program in (["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/dev/fd/"]):
            self.assertEqual(self.output(call([BUILT, "run", *program], prepare)),
                             self.output(call(program, prepare)))

    def test_a_program_that_cannot_start_fails_as_in_a_shell(self) -> None:
        (self.folder / "data").touch()
        orphan = self.folder / "orphan"
        orphan.write_text("#!/bin/sh\r\n")
        orphan.chmod(0o755)
        path = f"{self.folder}{os.pathsep}/bin"
        for program, status, words in (("absent\x1b", 127, r'"absent\x1b": No such file'),
                                       ("", 127, "No such file"),
                                       ("orphan", 127, "its interpreter is missing"),
                                       ("data", 126, "Permission denied"),
                                       (str(self.folder), 126, "Permission denied")):
            self.assert_refused(dapple("run", "--", program, PATH=path), status, words)


if __name__ == "__main__":
    unittest.main()
