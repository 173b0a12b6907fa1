#!/usr/bin/env python3
"""The arithmetic, the choice of peers and the output of scripts/compare, on made-up figures."""

import os
import tempfile
import unittest
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

from charts import draw
from contenders import Contender, Failed, Rig, Unavailable
from instructions import cost_per_message
from libraries import CONDA, SYSTEM, Build, Libraries, find_libraries
from main import processor_name, select
from results import Result, compare
from row import MICROSECONDS, MILLIONS, Comparison, Peer, Row, Unit, against
from tables import BEGIN, END, describe, markdown, write_figures

RIG = Rig(Path(), (0, 1), 1)

PROFILE = """summary: 1000
ob=/bin/dapple
cob=/lib/libdat2.so.2
cfn=dat_ep_post_send
calls=2 0
0 1000
ob=/lib/libdat2.so.2
0 300
cob=/lib/libibverbs/librxe-rdmav34.so
cfn=post
calls=2 0
0 600
cfn=own
calls=2 0
0 100
ob=/lib/libibverbs/librxe-rdmav34.so
cfn=inner
calls=2 0
0 500
"""


def install(program: Path, script: str) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


class CompareTest(unittest.TestCase):
    def setUp(self) -> None:
        self.order = ""
        self.complaints: list[Failed] = []

    def contender(self, name: str, rates: list[float]) -> Contender:
        """It fails once its rates have run out."""

        def measure(_: Rig) -> float:
            self.order += name
            if not rates:
                raise Failed("no figure")
            return rates.pop(0) * 1e6

        return measure

    def results(self, row: Row, *comparisons: Comparison) -> list[Result]:
        return compare(row, comparisons, RIG, 3, self.complaints.append)

    def result(self, unit: Unit, target: float, sweep: tuple[str, int] | None = None) -> Result:
        row = Row("row", "work", unit, self.contender("a", [2, 4, 30]), sweep=sweep,
                  is_headline=True)
        return self.results(row, against("<peer>", self.contender("b", [1, 8, 10]), target))[0]

    def best(self, unit: Unit, **rates: list[float]) -> tuple[str, Sequence[float]]:
        """Each peer's rates are of three heats and three pairs. Dapple's are all 10."""
        peers = tuple(Peer(name, self.contender(name, rates[name])) for name in rates)
        row = Row("row", "work", unit, self.contender("-", [10] * 3))
        result, = self.results(row, Comparison(peers))
        assert result.peer
        return result.peer.name, [round(ratio, 6) for ratio in result.ratios]

    def test_the_best_peer_is_the_fastest_in_either_unit(self) -> None:
        self.assertEqual(self.best(MILLIONS, a=[4] * 6, b=[5] * 6, c=[1] * 6), ("b", [2] * 3))
        self.assertEqual((self.order.count("a"), self.order.count("b")), (3, 6))
        self.assertEqual(self.best(MICROSECONDS, a=[5] * 6, b=[5, 5, 5, 20, 20, 20]),
                         ("b", [2] * 3))
        self.assertEqual(self.complaints, [])

    def test_a_lucky_run_neither_wins_nor_counts(self) -> None:
        self.assertEqual(self.best(MILLIONS, a=[4, 90, 4, 4, 4, 90], b=[8, 8, 8, 5, 5, 5]),
                         ("b", [2] * 3))

    def test_a_peer_that_the_host_slowed_in_most_heats_can_still_win(self) -> None:
        self.assertEqual(self.best(MILLIONS, a=[5] * 6, b=[5] * 6, c=[3, 3, 10, 10, 10, 10]),
                         ("c", [1] * 3))

    def test_a_peer_that_fails_is_named_and_the_rest_go_on(self) -> None:
        self.assertEqual(self.best(MILLIONS, a=[9], b=[5] * 6, c=[5] * 4), ("b", [2] * 3))
        self.assertEqual([str(c) for c in self.complaints], ["a: no figure", "c: no figure"])
        self.assertRaises(Failed, self.results, Row("row", "", MILLIONS, self.contender("-", [])))

    def test_a_row_with_no_peer_installed_gives_dapples_figure_and_no_verdict(self) -> None:
        row = Row("row", "work", MILLIONS, self.contender("-", [1, 2, 3]))
        result, = self.results(row, Comparison((), 1))
        self.assertEqual((result.ours, result.met), ([1, 2, 3], None))
        self.assertIsInstance(self.complaints[0], Unavailable)

    def test_dapple_runs_once_for_all_comparisons(self) -> None:
        results = self.results(Row("row", "work", MILLIONS, self.contender("-", [8] * 3)),
                               against("a", self.contender("a", [4] * 3), 3),
                               against("b", self.contender("b", [2] * 3)))
        self.assertEqual(self.order, "a-bb-aa-b")
        self.assertEqual(markdown(results, "").splitlines()[-2:], [
            "| `row` | work | 8.00 M/s | a: 4.00 | 2.00 (2.00–2.00) | at least 3: **missed** |",
            "|  |  |  | b: 2.00 | 4.00 (4.00–4.00) |  |"])

    def test_only_the_figures_of_a_page_are_replaced(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(f"before\n{BEGIN}\nold\n{END}\nafter\n")
            write_figures(page, "new")
            self.assertEqual(page.read_text(), f"before\n{BEGIN}\n\nnew\n\n{END}\nafter\n")
            page.write_text("other")
            self.assertRaises(ValueError, write_figures, page, "new")
            self.assertEqual(page.read_text(), "other")

    def test_libraries_are_found_with_their_versions(self) -> None:
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PATH=folder):
            conda = Path(folder, "conda")
            self.assertEqual(find_libraries(conda).describe(),
                             "Peers: none. No UCX was found. No libfabric was found.")
            install(Path(folder, "ucx_info"), "echo '# Version 1.13.1'")
            install(Path(folder, "fi_info"), 'echo fi_info: 1.17.0; [ -e "$LD_PRELOAD" ] &&'
                    " echo libfabric: 2.6.0 || echo libfabric: 1.17.0")
            self.assertRegex(find_libraries(conda).describe(),
                             r"1.13.1 \(Debian\), libfabric 1.17.0 \(Debian\)\. Only Debian's UCX.*"
                             "Only Debian's libfabric")
            install(conda / "bin/ucx_info", "echo '# Library version: 1.22.0'")
            install(conda / "lib/libfabric.so.1", "")
            self.assertEqual(find_libraries(conda).describe(),
                             "Peers: UCX 1.22.0 (conda-forge), UCX 1.13.1 (Debian), "
                             "libfabric 2.6.0 (conda-forge).")

    def test_each_build_and_test_is_a_peer_and_is_named(self) -> None:
        libraries = Libraries((Build("UCX", "2", CONDA, ""), Build("UCX", "1", SYSTEM, "")),
                              (Build("libfabric", "3", CONDA, "", providers=("shm", "tcp")),))
        row, = select(["shm-latency"], libraries)
        self.assertEqual([peer.name for peer in row.comparisons[0].peers],
                         ["UCX 2 tag_lat", "UCX 2 ucp_am_lat", "UCX 1 tag_lat", "UCX 1 ucp_am_lat",
                          "libfabric 3 shm rdm"])

    def test_the_processor_is_named_with_its_generation(self) -> None:
        self.assertEqual(processor_name("cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Xeon\n"),
                         "Xeon (family 6, model 85)")

    def test_ratios_are_of_neighbouring_runs_in_alternating_order(self) -> None:
        result = self.result(MILLIONS, 2)
        self.assertEqual(self.order, "baabba")
        self.assertEqual(result.ratios, [2, 0.5, 3])
        self.assertRegex(describe(result), r"4.00 M/s +<peer> +8.00 +2.00 \(0.500-3.00\) +>= 2 met")

    def test_targets_follow_the_unit(self) -> None:
        self.assertFalse(self.result(MILLIONS, 2.1).met)
        self.assertTrue(self.result(MICROSECONDS, 0.6).met)
        self.assertIn("<= 0.4 MISSED", describe(self.result(MICROSECONDS, 0.4)))

    def test_rows_are_selected_by_pattern(self) -> None:
        self.assertEqual([row.name for row in select(["evd-*"], Libraries())],
                         ["evd-one-thread", "evd-two-threads"])
        self.assertFalse(any(row.sweep for row in select([], Libraries())))
        self.assertRaises(ValueError, select, ["evd-*", "nothing"], Libraries())

    def test_charts_are_well_formed_and_show_the_gain(self) -> None:
        sweep = [self.result(MILLIONS, 1, ("curve", size)) for size in (1, 64, 4096)]
        with tempfile.TemporaryDirectory() as name:
            draw([self.result(MICROSECONDS, 1), *sweep], Path(name), "a CPU")
            self.assertIn("2.00x", ElementTree.parse(f"{name}/summary.svg").getroot().itertext())
            self.assertEqual(len(ElementTree.parse(f"{name}/curve.svg").findall("{*}circle")), 6)

    def test_instruction_counts_leave_out_the_driver_and_refuse_empty_polls(self) -> None:
        self.assertEqual(cost_per_message(PROFILE.splitlines()), 200)
        polls = ["cfn=dat_evd_dequeue", "calls=9 0", "0 1"]
        self.assertRaises(Failed, cost_per_message, PROFILE.splitlines() + polls)


if __name__ == "__main__":
    unittest.main()
