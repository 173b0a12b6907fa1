#!/usr/bin/env python3
"""`dapple info` and `dapple doctor`, with each fault really there, and what the library says of
the same faults. inspect_in_guest_test.sh has those that need an RDMA device."""

import ctypes
import json
import os
import random
import re
import resource
import signal
import struct
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import BUILT, LIBRARIES, Case, Done, call, compile_c, dapple, install

SOFTWARE = ["dapple", "dapple-shm", "dapple-tcp"]
TRANSFERRED = "two processes sent, wrote and read checked data"
NOBODY = 65534
CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None)

needs_root = unittest.skipUnless(os.geteuid() == 0, "it needs root")
needs_no_device = unittest.skipIf(list(Path("/sys/class/infiniband").glob("*")),
                                  "this host has an RDMA device")


def line(name: str, library: str = "libdapple.so.2", data: str = "dapple-shm",
         api: str = "u2.0") -> str:
    return f'"{name}" {api} nonthreadsafe default {library} any.1.0 "{data}" ""\n'


def open_ia(name: str, **extra: str) -> Done:
    """In a program that knows nothing of the command, twice."""
    script = """if True:
        import ctypes as c, sys
        dat = c.CDLL(sys.argv[1])
        opens = [dat.dat_ia_openv(sys.argv[2].encode(), 8, c.byref(c.c_void_p()),
                                  c.byref(c.c_void_p()), 2, 0, 0) for _ in "12"]
        sys.exit(any(opens))"""
    return call(["python3", "-S", "-c", script, LIBRARIES[0], name], None, **extra)


def forbid_direct_copies(action: int) -> Callable[[], None]:
    """A seccomp filter for x86-64's process_vm_readv and process_vm_writev."""
    load, jump_if_equal, give, allow = 0x20, 0x15, 0x06, 0x7fff0000
    steps = [(load, 0, 0, 0), (jump_if_equal, 2, 0, 310), (jump_if_equal, 1, 0, 311),
             (give, 0, 0, allow), (give, 0, 0, action)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))

    def apply() -> None:
        no_new_privileges, set_seccomp, with_filter = 38, 22, 2
        assert LIBC.prctl(no_new_privileges, 1, 0, 0, 0) == 0
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert LIBC.prctl(set_seccomp, with_filter, program, 0, 0) == 0

    return apply


class Inspection(Case):
    def conf(self, text: str) -> str:
        file = self.folder / "dat.conf"
        file.write_text(text, errors="surrogateescape")
        return str(file)

    def ias(self, **extra: str) -> dict[str, Any]:
        done = dapple("info", "--json", **extra)
        self.assertEqual(done.returncode, 0, done.stderr)
        return {ia["name"]: ia for ia in json.loads(done.stdout)["ias"]}

    def assert_finds(self, done: Done, verdict: str, subject: str, *words: str) -> None:
        pattern = ".*".join(map(re.escape, words))
        self.assertRegex(done.stdout, rf"(?m)^{verdict} +{re.escape(subject)}: .*{pattern}")
        self.assert_plain(done.stdout)
        failed = "\nFAILED " in "\n" + done.stdout
        self.assertEqual((done.returncode, "failed" in done.stderr), (int(failed), failed))

    def assert_all_transfer(self, done: Done) -> None:
        for name in SOFTWARE:
            self.assert_finds(done, "ok", name, TRANSFERRED)


class SettingsTest(Inspection):
    def test_the_library_once_and_the_command_name_a_mistake_and_the_nearest(self) -> None:
        for name, value, words in (
                ("DAPPLE_ADAPTR", "x",
                 '"DAPPLE_ADAPTR" is not a setting; the nearest is "DAPPLE_ADAPTER"'),
                ("DAPPLE_CRC", "1", 'the nearest is "DAPPLE_TCP_CRC"'),
                ("DAPL_ADAPTER", "x", 'the nearest is "DAPPLE_ADAPTER"'),
                ("dapple_spin_us", "1", 'the nearest is "DAPPLE_SPIN_US"'),
                ("DAT_OVERIDE", "x", 'the nearest is "DAT_OVERRIDE"'),
                ("DAPPLE_\x1b" + "A" * 100000, "", r'"DAPPLE_\x1bAAA'),
                ("DAPPLE_TCP_TIMEOUT", "1",
                 'is "1", not a whole number from 3 to 86400; the nearest is 3. Using 30'),
                ("DAPPLE_TCP_TIMEOUT", "40s", "the nearest is 40."),
                ("DAPPLE_TCP_TIMEOUT", "soon", "to 86400. Using 30"),
                ("DAPPLE_SPIN_US", "-1", "the nearest is 0."),
                ("DAPPLE_FAULT_SEED", "9" * 30, "the nearest is 9223372036854775807."),
                ("DAPPLE_TCP_CRC", "Yes", "not 0 or 1; the nearest is 1."),
                ("DAPPLE_SHM_DIRECT_COPY", "off", "the nearest is 0."),
                ("DAPL_IB_MTU", "4000",
                 "not a power of two from 256 to 4096; the nearest is 4096."),
                ("DAPPLE_LOG_LEVEL", "warn", 'info or debug; the nearest is "warning"'),
                ("DAPPLE_HOOKS", "pref", 'the nearest is "perf"'),
                ("DAPPLE_ADAPTER", "dapple-tcp\r",
                 r'"dapple-tcp\x0d", not a built-in IA of this host; the nearest is "dapple-tcp"')):
            with self.subTest(words):
                said = open_ia("dapple-shm", **{name: value}).stderr
                self.assertEqual(said.count("\n"), 1, said)
                self.assertIn(words, said)
                self.assertEqual(dapple("info", "--settings", **{name: value}).stderr,
                                 said.replace("no IA will open: ", ""))

    def test_a_wrong_interface_and_ia_are_named_with_the_nearest(self) -> None:
        for value, nearest in (("l0", "lo"), ("127.0.0.2", "127.0.0.1")):
            said = dapple("info", "--settings", DAPPLE_TCP_INTERFACE=value).stderr
            self.assertIn(f'the nearest is "{nearest}"', said)
            self.assertIn(said, open_ia("dapple-tcp", DAPPLE_TCP_INTERFACE=value).stderr)
        self.assertIn('DAPL_SCM_NETDEV is "l0"', dapple("info", DAPL_SCM_NETDEV="l0").stderr)
        conf = self.conf(line("cluster") + line("slip", data="daple-shm"))
        for name, words in (("clutser", '"clutser"; the nearest is "cluster"'),
                            ("slip", '"daple-shm"; the nearest is "dapple-shm"'),
                            ("ofa-v2-ib0", '"ofa-v2-ib0". Give it a line')):
            self.assertIn(words, open_ia(name, DAT_OVERRIDE=conf).stderr)

    def test_good_values_and_ofa_dapls_other_variables_pass_in_silence(self) -> None:
        self.output(open_ia("dapple-shm", DAPL_IB_PKEY="0x8001", DAPPLE_SPIN_US="010",
                            DAPPLE_TCP_CRC="", DAPPLE_LOG_LEVEL="ERROR", DAPL_UCM_RETRY="3",
                            DAPL_DBG_DEST="1", DAT_DBG_TYPE="1"))

    def test_the_list_has_defaults_meanings_and_values(self) -> None:
        self.assertIn('DAPPLE_TCP_CRC="1"\n    1 asks for a CRC on each frame over TCP.\n'
                      "    Default: 0. Takes 0 or 1.\n",
                      self.output(dapple("info", "--settings", DAPPLE_TCP_CRC="1")))

    def test_json_holds_any_bytes(self) -> None:
        chance = random.Random(1)
        pieces = [bytes([byte]) for byte in range(1, 256)]
        pieces += [text.encode() for text in "é€\U0001f600\U0010ffff"] * 20
        pieces += [b"\xed\xa0\x80", b"\xc0\x80", b"\xe0\x80\x80", b"\xf4\x90\x80\x80",
                   b"\xe2\x82"] * 9
        value = os.fsdecode(b"".join(chance.choices(pieces, k=5000)) + b"\xf0\x9f")
        text = self.output(dapple("info", "--settings", "--json", DAPPLE_TRACE_FILE=value))
        self.assert_plain(text)
        values = {each["name"]: each["value"] for each in json.loads(text)["settings"]}
        self.assertEqual(values["DAPPLE_TRACE_FILE"], re.sub("[\udc80-\udcff]", "\ufffd", value))


class InfoTest(Inspection):
    def test_each_ia_is_itself_whatever_the_settings(self) -> None:
        trace = self.folder / "trace"
        ias = self.ias(DAPPLE_ADAPTER="dapple-shm", DAPPLE_HOOKS="trace",
                       DAPPLE_TRACE_FILE=str(trace))
        self.assertFalse(trace.exists())
        for name in ("dapple-shm", "dapple-tcp"):
            ia = ias[name]
            self.assertEqual((ia["opens"], ia["device"], ia["address"]), (True, name, "127.0.0.1"))
            self.assertIs(ia["capabilities"]["datagrams"], True)
            self.assertEqual(ia["attributes"]["DAT_IB_PROVIDER_NAME"], "DAPPLE")
            self.assertGreater(ia["limits"]["max_evd_qlen"], 50000)
        self.assertRegex(self.output(dapple("info")),
                         r"\ndapple-tcp\n  device +dapple-tcp\n  address +127.0.0.1\n"
                         r"  capabilities +rdma_read, .*\n +counters\n  limits +max_message_size \d+")

    def test_each_line_that_cannot_open_has_the_librarys_reason(self) -> None:
        crash = compile_c(self.folder / "crash.so",
                          "void dat_provider_init() { __builtin_trap(); }",
                          "-shared")
        dead = (line("ib", "libdaplofa.so.2", "absent0 0") + line("gone", "libabsent.so")
                + line("maths", "libm.so.6"))
        reasons = {name: open_ia(name, DAT_OVERRIDE=self.conf(dead)).stderr
                   for name in ("ib", "gone", "maths")}
        conf = self.conf(dead + "bad line\n" + line("crash", str(crash)) + line("good") * 2
                         + line("old", api="u1.2") + line("new", api="u3.0")
                         + line("kernel", api="k2.0"))
        ias = self.ias(DAT_OVERRIDE=conf, DAPPLE_MISSPELT="1")
        for name, reason in reasons.items():
            self.assertEqual((ias[name]["opens"], ias[name]["error"],
                              f"dapple: [{os.uname().nodename}] {ias[name]['reason']}\n"),
                             (False, "DAT_PROVIDER_NOT_FOUND", reason))
        self.assertEqual(ias["crash"]["reason"], "the process died: Illegal instruction")
        self.assertEqual([ias[name]["device"] for name in ("good", "old")], ["dapple-shm"] * 2)
        self.assertIn("unknown version of DAT", ias["new"]["reason"])
        self.assertNotIn("kernel", ias)
        done = dapple("info", DAT_OVERRIDE=conf)
        self.assertIn('\nmaths cannot open: "libm.so.6" is not a DAT provider', done.stdout)
        self.assertRegex(done.stderr, r'\Adapple: \[\S+\] ".*dat.conf", line 4, is skipped: .*\n\Z')

    def test_names_stay_text(self) -> None:
        conf = self.conf(line("é\x1b[2J\udcff") + line("\x07", "\x1b.so"))
        self.assertTrue(self.ias(DAT_OVERRIDE=conf)["é\x1b[2J\ufffd"]["opens"])
        for command in ("info", "doctor"):
            text = self.output(dapple(command, DAT_OVERRIDE=conf))
            self.assertIn(r"\xc3\xa9\x1b[2J\xff", text)
            self.assert_plain(text)

    def test_debians_file_loads_however_it_is_saved(self) -> None:
        clean = Path("/etc/dat.conf").read_text()
        names = re.findall(r"^(\S+) u2.0", clean, re.MULTILINE)
        ias = self.ias(DAT_OVERRIDE="/etc/dat.conf")
        self.assertEqual(list(ias)[-len(set(names)):], list(dict.fromkeys(names)))
        saved = clean.replace(" u2.0 nonthreadsafe default ", "\tU2.0\tNonThreadSafe\tDEFAULT\t")
        conf = self.conf("\ufeff" + saved.rstrip().replace("\n", " # note\r\n"))
        self.assertEqual(json.loads(self.output(dapple("info", "--json",
                                                       DAT_OVERRIDE=conf)))["ias"],
                         list(ias.values()))


class DoctorTest(Inspection):
    def test_a_sound_host_passes(self) -> None:
        command = install(self.folder)
        done = call([command, "doctor"], lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
                    LD_LIBRARY_PATH=str(self.folder / "lib"), DAT_OVERRIDE=self.conf(line("mine")))
        self.assertIn("No check failed", self.output(done))
        self.assert_finds(done, "ok", "libdat2.so.2",
                          f'programs get "{self.folder}/lib/libdat2.so.2"')
        self.assert_finds(done, "ok", "dat.conf", "1 working line")
        self.assert_finds(done, "ok", "mine", TRANSFERRED, "dapple-shm")
        self.assert_all_transfer(done)

    @needs_no_device
    def test_no_device(self) -> None:
        remedy = "This host has no RDMA device; if it has an adapter, load its driver"
        self.assert_finds(dapple("doctor"), "warning", "RDMA devices", remedy)
        self.assertIn(remedy, open_ia("dapple-mlx5_0-1").stderr)

    def test_a_damaged_transfer_fails(self) -> None:
        done = dapple("doctor", LD_PRELOAD=str(Path("tool/corrupt.so").absolute()))
        for name in SOFTWARE:
            self.assert_finds(done, "FAILED", name, "a transfer", "wrong payload")

    def test_bad_settings(self) -> None:
        done = dapple("doctor", DAPPLE_SPIN="1", DAPPLE_TCP_INTERFACE="l0", DAPPLE_FAULT="explode",
                      DAPPLE_FABRIC_CACHE=self.conf("no cache"))
        self.assert_finds(done, "FAILED", "settings", 'the nearest is "DAPPLE_SPIN_US"')
        self.assert_finds(done, "FAILED", "settings", "DAPPLE_FAULT", '"explode"')
        self.assert_finds(done, "FAILED", "dapple-tcp", 'the nearest is "lo"')
        self.assert_finds(done, "FAILED", "DAPPLE_FABRIC_CACHE", "dapple topo discover")
        self.assert_finds(done, "ok", "dapple-shm", TRANSFERRED)

    def test_dead_and_bad_lines(self) -> None:
        absent = "".join(line(f"ib{n}", "libdaploscm.so.2", f"absent{n} 1") for n in range(5))
        done = dapple("doctor", DAT_OVERRIDE=self.conf(absent + line("gone", "libabsent.so")))
        self.assert_finds(done, "warning", "dat.conf", "5 dead lines", '"absent0 1"',
                          "set DAPPLE_ADAPTER")
        self.assert_finds(done, "warning", "dat.conf", 'a dead line, "gone"', "libabsent.so",
                          "Install it")
        self.assertEqual(done.returncode, 0)
        done = dapple("doctor", DAT_OVERRIDE=self.conf("\n" + line("x", api="2.0")))
        self.assert_finds(done, "FAILED", "dat.conf", "line 2, is skipped", "u2.0")
        self.assert_finds(dapple("doctor", DAT_OVERRIDE="absent"), "FAILED", "dat.conf",
                          "No such file")

    def test_another_library_earlier_on_the_search_path(self) -> None:
        other = compile_c(self.folder / "other/libdat2.so.2", "", "-shared")
        path = str(other.parent)
        for command in (BUILT, install(self.folder)):
            done = call([command, "doctor"], LD_LIBRARY_PATH=path)
            self.assert_finds(done, "warning", "libdat2.so.2", f'programs get "{other}"',
                              "dapple run")
            self.assert_all_transfer(done)
            done = call([command, "info", "--json"], LD_LIBRARY_PATH=path)
            self.assertEqual(json.loads(done.stdout)["default_library"], str(other))
            done = call([command, "bench", "register", "--size=1", "--iterations=1",
                         "--ia=dapple-shm"],
                        LD_LIBRARY_PATH=path)
            self.assertEqual(done.returncode, 0)
            self.assertIn(f'LD_LIBRARY_PATH puts "{other}" first', done.stderr)

    def test_debians_library_in_the_loaders_cache_or_preloaded(self) -> None:
        cache = call(["ldconfig", "-p"]).stdout
        debians = Path(re.findall(r"libdat2\.so\.2 .*=> (.*)", cache)[0]).resolve()
        self.assert_finds(dapple("doctor"), "warning", "libdat2.so.2", f'programs get "{debians}"')
        self.assertIn(f"a program gets {debians}\n", dapple("info").stdout)
        self.assert_finds(dapple("doctor", LD_PRELOAD=str(debians)), "FAILED", "LD_PRELOAD",
                          str(debians))

    def test_direct_copies_that_seccomp_refuses(self) -> None:
        refuse_with_eperm = 0x00050001
        done = call([BUILT, "doctor"], forbid_direct_copies(refuse_with_eperm))
        self.assert_finds(done, "warning", "process_vm_writev", "not permitted", "seccomp",
                          "SYS_PTRACE")
        self.assert_all_transfer(done)

    def test_direct_copies_that_seccomp_punishes_and_the_remedy(self) -> None:
        kill = forbid_direct_copies(0x80000000)
        done = call([BUILT, "doctor"], kill)
        self.assert_finds(done, "FAILED", "process_vm_writev", "Set DAPPLE_SHM_DIRECT_COPY=0")
        self.assert_finds(done, "FAILED", "dapple-shm", "a transfer")
        done = call([BUILT, "doctor"], kill, DAPPLE_SHM_DIRECT_COPY="0")
        self.output(done)
        self.assert_all_transfer(done)

    @needs_root
    @needs_no_device
    def test_an_ordinary_user_with_little_locked_memory(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))

        def limit_and_become_nobody() -> None:
            limit()
            os.setgid(NOBODY)
            os.setuid(NOBODY)

        command = install(self.folder)
        done = call([command, "doctor"], limit_and_become_nobody)
        self.assert_finds(done, "warning", "locked memory", "only 64 KiB", "ulimit -l",
                          "limits.conf")
        self.assert_all_transfer(done)
        capabilities = re.findall(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[0]
        may_lock = int(capabilities, 16) >> 14 & 1
        self.assert_finds(call([command, "doctor"], limit), "ok" if may_lock else "warning",
                          "locked memory")

    @needs_root
    @needs_no_device
    def test_a_network_namespace_with_no_address(self) -> None:
        def isolate() -> None:
            assert LIBC.unshare(CLONE_NEWNET) == 0

        done = call([BUILT, "doctor"], isolate, DAPPLE_TCP_INTERFACE="")
        self.assert_finds(done, "FAILED", "dapple-tcp", "ip link set lo up")
        self.assert_finds(done, "ok", "dapple-shm", TRANSFERRED)


if __name__ == "__main__":
    unittest.main()
