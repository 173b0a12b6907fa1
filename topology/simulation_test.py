#!/usr/bin/env python3
"""Checks `dapple topo` and the SA client against OpenSM and rdma-core, on simulated fabrics."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest
from typing import Any, NamedTuple

from simulator import PROGRAMS, SEARCH_PATH, Link, Simulator

DAPPLE, PROBE = (os.path.abspath(path) for path in sys.argv[1:3])

# By a PathRecord's rate code.
GBPS = [0, 0, 2.5, 10, 30, 5, 20, 40, 60, 80, 120, 14, 56, 112, 168, 25, 100, 200, 300, 28, 50]
GBPS += [400, 600]

FAT_TREE = [
    *(Link(f"host{i}", f"leaf{i // 2}") for i in range(8)),
    *(Link(f"leaf{i}", f"spine{i // 2 * 2 + j}") for i in range(4) for j in range(2)),
    *(Link(f"spine{i}", f"core{i % 2}") for i in range(4)),
]

# Two routes of different rates join "left" and "right". Elsewhere there is one shortest route.
MIXED = [
    Link("host0", "left", 12, "HDR"),
    Link("host1", "left", 1, "SDR"),
    Link("host2", "left", 8, "DDR"),
    Link("host3", "right", 4, "HDR"),
    Link("host4", "right", 2, "FDR"),
    Link("host4", "far", 4, "QDR"),
    Link("left", "right", 4, "EDR"),
    Link("left", "right", 4, "FDR"),
    Link("right", "far", 12, "QDR"),
]

ODD_NAME = b'x\x1b[2J"];\\N&lt;\xe9'

# Preloaded, this overwrites the part of each node that rdma-core 43 moved.
SPOILER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/ibnetdisc.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

ibnd_fabric_t* ibnd_discover_fabric(char* ca, int port, ib_portid_t* from, ibnd_config_t* config) {
    __typeof__(ibnd_discover_fabric)* real = dlsym(RTLD_NEXT, __func__);
    ibnd_fabric_t* fabric = real(ca, port, from, config);
    for (ibnd_node_t* node = fabric->nodes; node != NULL; node = node->next) {
        memset(&node->ports, 0xFF, sizeof *node - offsetof(ibnd_node_t, ports));
    }
    fputs("spoilt\n", stderr);
    return fabric;
}

void ibnd_destroy_fabric(ibnd_fabric_t* fabric) {}
"""


def records(listing: str) -> list[str]:
    return sorted(re.sub(r"generated on .*", "", listing).strip().split("\n\n"))


class End(NamedTuple):
    name: str
    guid: int
    lid: int


class FabricTest(unittest.TestCase):
    simulator: Simulator
    manager: "subprocess.Popen[str]"
    ends: list[End]

    @classmethod
    def bring_up(cls, links: list[Link], lmc: int = 0) -> None:
        cls.simulator = cls.enterClassContext(Simulator())
        cls.simulator.start_fabric(links, {})
        cls.manager = cls.simulator.start_manager(lmc)
        listing = cls.simulator.run("ibnetdiscover", "--ports", "--cache", "theirs").stdout
        ports = re.findall(r"^(CA|SW) +(\d+) +\d+ (\w+) .*?'(\w+)'", listing, re.M)
        cls.ends = sorted(
            {
                End(name, int(guid, 16), int(lid) + offset)
                for kind, lid, guid, name in ports
                for offset in range(2**lmc if kind == "CA" else 1)
            }
        )

    def end(self, name: str) -> End:
        return next(end for end in self.ends if end.name == name)

    def topo(self, *words: str, status: int = 0, attached: bool = False) -> str:
        """Returns stdout, followed by stderr if a failure is expected."""
        result = self.simulator.run(DAPPLE, "topo", *words, attached=attached)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout + (result.stderr if status else "")

    def path(self, source: object, destination: object, file: str = "theirs") -> Any:
        words = ["--cache", file, "--json", str(source), str(destination)]
        return json.loads(self.topo("path", *words))

    def pairs_below_the_sa(self) -> set[tuple[End, End]]:
        """Compares every pair, and returns those for which our rate is the lower."""
        lower = set()
        for source, destination in itertools.product(self.ends, repeat=2):
            ours = self.path(source.lid, destination.lid)
            theirs = self.simulator.path_record(source.lid, destination.lid)
            context = f"{source} to {destination}: {ours}, {theirs}"
            for key in "slid", "dlid", "mtu_code":
                self.assertEqual(ours[key], theirs[key], context)
            self.assertEqual(ours["mtu"], 128 << theirs["mtu_code"], context)
            self.assertEqual(ours["rate_gbps"], GBPS[ours["rate_code"]], context)
            self.assertLessEqual(ours["rate_gbps"], GBPS[theirs["rate_code"]], context)
            if ours["rate_code"] != theirs["rate_code"]:
                lower.add((source, destination))
        return lower

    def check_texts(self) -> None:
        """ibsim's own input, ibnetdiscover's forms, and what rdma-core makes of our conversion."""
        folder = self.simulator.folder
        forms: dict[str, list[str]] = {
            "plain": [], "grouped": ["-g"], "ports": ["-p"], "full": ["--full"]
        }
        for name, flags in forms.items():
            (folder / name).write_text(self.simulator.run("ibnetdiscover", *flags).stdout)
        self.topo("convert", "plain", "converted")
        again = self.simulator.run("ibnetdiscover", "--load-cache", "converted", attached=False)
        self.assertEqual(records(again.stdout), records((folder / "plain").read_text()))

        census = self.topo("show", "theirs").splitlines()[0]
        guids = sorted({end.guid for end in self.ends if end.name.startswith("host")})
        pairs = [(f"{a:#018x}", f"{b:#018x}") for a, b in itertools.product(guids, repeat=2)]
        expected = [self.path(*pair) | {"mtu": None, "mtu_code": None} for pair in pairs]
        for name in *forms, "converted", "net":
            self.assertEqual(self.topo("show", name).splitlines()[0], census, name)
            unknown = {"slid": None, "dlid": None} if name == "net" else {}
            for pair, path in zip(pairs, expected):
                self.assertEqual(self.path(*pair, file=name), path | unknown, name)

    def start_probe(self, *patience: int) -> "subprocess.Popen[str]":
        return self.simulator.start("ibsim-run", PROBE, "ask", *map(str, patience), talk=True)

    def ask(self, probe: "subprocess.Popen[str]", guid: int) -> Any:
        assert probe.stdin and probe.stdout
        print(self.end("host0").guid, guid, file=probe.stdin, flush=True)
        return json.loads(probe.stdout.readline())

    def check_sa_answers(self) -> None:
        probe = self.start_probe(5000, 3, 60000)
        base_lids = {end.guid: end.lid for end in reversed(self.ends)}
        for queries, (guid, lid) in enumerate(base_lids.items(), 1):
            expected = self.simulator.path_record(self.end("host0").lid, lid)
            for _ in "asked", "remembered":
                self.assertEqual(self.ask(probe, guid), {"queries": queries, **expected})
        for _ in "refused", "remembered":
            self.assertEqual(self.ask(probe, 0xBAD), {"queries": len(base_lids) + 1})
        self.assertNotIn("dapple:", probe.communicate()[1])


class FatTree(FabricTest):
    @classmethod
    def setUpClass(cls) -> None:
        cls.bring_up(FAT_TREE)

    def test_every_pair_agrees_with_the_sa(self) -> None:
        self.assertEqual(len(self.ends), 18)
        self.assertEqual(self.pairs_below_the_sa(), set())

    def test_hops_and_the_ways_to_name_an_end(self) -> None:
        hops = [self.path("host0", f"host{i}")["hops"] for i in (0, 1, 2, 7)]
        self.assertEqual(hops, [0, 2, 4, 6])
        _, guid, lid = self.end("host7")
        gid = f"fe80::{guid >> 16:x}:{guid & 0xFFFF:x}"
        # ibsim gives an adapter the GUID before its first port's.
        for name in "host7", hex(lid), hex(guid), hex(guid - 1), gid:
            self.assertEqual(self.path("host0", name)["dlid"], lid, name)
        self.assertIn("names no", self.topo("path", "--cache", "theirs", "1", "nobody", status=1))

    def test_the_sa_answers_a_miss(self) -> None:
        self.check_sa_answers()

    def test_a_silent_sa_costs_a_bounded_time_and_its_late_replies_mislead_nobody(self) -> None:
        probe = self.start_probe(300, 3, 0)
        self.assertIn("dlid", self.ask(probe, self.end("host1").guid))
        self.manager.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.manager.pid, os.WUNTRACED)
            start = time.monotonic()
            self.assertEqual(self.ask(probe, self.end("host2").guid), {"queries": 2})
            self.assertTrue(0.85 < time.monotonic() - start < 3)
        finally:
            self.manager.send_signal(signal.SIGCONT)
        self.assertEqual(self.ask(probe, self.end("host3").guid)["dlid"], self.end("host3").lid)
        self.assertEqual(probe.communicate()[1].count("it does not answer"), 1)

    def test_a_healthy_fabric_passes_the_check(self) -> None:
        self.assertIn("links: 20, faults: 0", self.topo("check", "theirs"))
        strict = self.topo("check", "--fully-cabled", "theirs", status=1)
        self.assertRegex(strict, r'down: "leaf0" \w+ ports 5\n')

    def test_an_incomplete_cache_is_used_with_a_warning(self) -> None:
        whole = (self.simulator.folder / "theirs").read_bytes()
        ports = int.from_bytes(whole[12:16], "little") - 1
        partial = whole[:12] + ports.to_bytes(4, "little") + whole[16:-95]
        (self.simulator.folder / "partial").write_bytes(partial)
        report = self.topo("check", "partial", status=1)
        self.assertIn("incomplete: missing port records: 1", report)
        self.assertEqual(report.count("warning:"), 1)

    def test_each_text_gives_the_caches_hops_and_rates(self) -> None:
        self.check_texts()

    def test_the_doctor_compares_cached_paths_with_the_sas(self) -> None:
        def report(cache: str) -> str:
            setting = f"DAPPLE_FABRIC_CACHE={cache}"
            # It fails, since the simulator has no verbs.
            return self.simulator.run("env", setting, DAPPLE, "doctor", "--fabric").stdout

        self.assertRegex(report("theirs"), "ok .* paths: agreeing with the SA: 8, lower: 0, wrong: 0")
        text = self.simulator.run("ibnetdiscover").stdout
        lid = self.end("host5").lid
        for name, stale, expected in (
                ("moved", text.replace(f"# lid {lid} lmc", "# lid 99 lmc"),
                 f'FAILED .* to "host5" .* the LID is 99 in the cache, and {lid} by the SA'),
                ("faster", text.replace("4xEDR", "4xHDR"), "FAILED .* lower: 0, wrong: 8"),
                ("slower", text.replace("4xEDR", "4xFDR"), "ok .* lower: 8, wrong: 0")):
            (self.simulator.folder / name).write_text(stale)
            self.assertRegex(report(name), expected)

    def test_the_local_port_is_listed(self) -> None:
        _, guid, lid = self.end("host0")
        expected = f'"ibsim0" {guid - 1:#018x} port 1: active, GUID {guid:#018x}, LID {lid}\n'
        self.assertEqual(self.topo("ports", attached=True), expected)


class MixedSpeeds(FabricTest):
    @classmethod
    def setUpClass(cls) -> None:
        cls.bring_up(MIXED, lmc=1)

    def test_every_pair_agrees_with_the_sa_unless_its_routes_differ(self) -> None:
        self.assertEqual(len(self.ends), 15)
        lower = self.pairs_below_the_sa()
        self.assertTrue(lower)
        # No other pair is fast enough at both ends to feel which cable it gets.
        self.assertEqual({end.name for pair in lower for end in pair}, {"host0", "host3"})
        self.assertEqual(self.path("host0", "host3")["rate_gbps"], 56)

    def test_the_sa_answers_a_miss(self) -> None:
        self.check_sa_answers()

    def test_discovery_reads_no_field_that_differs_between_releases(self) -> None:
        spoiler = self.simulator.folder / "spoiler.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", spoiler, "-ldl"],
                       input=SPOILER, text=True, check=True)
        preloaded = f'LD_PRELOAD="$LD_PRELOAD {spoiler}" exec "$@"'
        done = self.simulator.run("sh", "-c", preloaded, "-", DAPPLE, "topo", "discover", "spoilt")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("spoilt", done.stderr)
        self.assertIn("switches: 3, adapters: 5, routers: 0, links: 9\n", done.stdout)

    def test_rdma_core_and_dapple_read_each_others_caches(self) -> None:
        def as_rdma_core_reads(cache: str) -> list[str]:
            listing = self.simulator.run("ibnetdiscover", "--full", "--load-cache", cache).stdout
            return records(listing)

        self.topo("discover", "--cache", "ours", attached=True)
        self.simulator.run(PROBE, "copy", "theirs", "copy", attached=False).check_returncode()
        expected = as_rdma_core_reads("theirs")
        self.assertEqual(len(expected), 1 + 8)
        self.assertEqual(as_rdma_core_reads("ours"), expected)
        self.assertEqual(as_rdma_core_reads("copy"), expected)

        shown = self.topo("show", "theirs")
        self.assertIn("switches: 3, adapters: 5, routers: 0, links: 9\n", shown)
        for link in MIXED:
            self.assertRegex(shown, rf'{link.lanes}X {link.speed}, MTU \d+, to "{link.other}"')
        refusal = self.topo("discover", "--no-overwrite", "ours", status=1, attached=True)
        self.assertIn("File exists", refusal)

    def test_each_text_gives_the_caches_hops_and_rates(self) -> None:
        self.check_texts()

    def test_text_says_what_is_unknown_and_is_not_written_over(self) -> None:
        self.assertEqual(self.topo("path", "--cache", "net", "host0", "host3"),
                         "LID unknown to LID unknown: hops 3, MTU unknown, 56 Gb/s\n")
        self.assertIn("LID unknown, 12X HDR, MTU unknown", self.topo("show", "net"))
        self.assertEqual(self.topo("dot", "net").count(" -- "), len(MIXED))
        self.assertRegex(self.topo("check", "net", status=1), r'slow: .*"host1".* 1X SDR')
        before = (self.simulator.folder / "net").read_text()
        for source in "theirs", "net":
            self.assertIn("is not a cache", self.topo("convert", source, "net", status=1))
        self.assertEqual((self.simulator.folder / "net").read_text(), before)

    def test_the_check_finds_a_slow_link(self) -> None:
        report = self.topo("check", "theirs", status=1)
        self.assertRegex(report, r'slow: .*"host1".* runs at 1X SDR, 2.5 Gb/s')

    def test_a_name_stays_text(self) -> None:
        cache = (self.simulator.folder / "theirs").read_bytes()
        cache = cache.replace(b"host1".ljust(64, b"\0"), ODD_NAME.ljust(64, b"\0"))
        (self.simulator.folder / "odd").write_bytes(cache)
        picture = self.topo("dot", "odd")
        self.assertIn(r'[label="x\\x1b[2J\"];\\N&amp;lt;\\xe9", shape=ellipse];', picture)
        self.assertEqual(picture.count(" -- "), len(MIXED))
        for text in self.topo("show", "odd"), self.topo("check", "odd", status=1):
            self.assertIn(r'"x\x1b[2J\"];\\N&lt;\xe9"', text)
            self.assertRegex(text, r"\A[ -~\n]*\Z")


class Unmanaged(FabricTest):
    def test_links_that_no_manager_has_raised_are_down(self) -> None:
        self.simulator = self.enterContext(Simulator())
        self.simulator.start_fabric([Link("host0", "hub"), Link("host1", "hub")], {"host1": "a b"})
        self.topo("discover", "cache", attached=True)
        self.assertEqual(self.topo("check", "cache", status=1).count("down: "), 2)
        refusal = self.topo("path", "--cache", "cache", "a", "host0", status=1)
        self.assertRegex(refusal, r'"a b" \w+ has no active port')


if __name__ == "__main__":
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        print(f"SKIP simulated fabrics: not installed: {', '.join(missing)}")
    else:
        unittest.main(argv=[sys.argv[0], *sys.argv[3:]], verbosity=2)
