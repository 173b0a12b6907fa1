#!/usr/bin/env python3
"""The arithmetic and the charts of scripts/compare, on made-up figures."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from charts import draw
from contenders import Contender, Failed, Rig
from instructions import cost_per_message
from main import describe, select
from results import Result, compare
from rows import MICROSECONDS, MILLIONS, Peer, Row, Unit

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


class CompareTest(unittest.TestCase):
    def setUp(self) -> None:
        self.order = ""

    def contender(self, name: str, rates: list[float]) -> Contender:
        def measure(_: Rig) -> float:
            self.order += name
            return rates.pop(0) * 1e6

        return measure

    def result(self, unit: Unit, target: float, sweep: tuple[str, int] | None = None) -> Result:
        row = Row("row", unit, self.contender("a", [2, 4, 30]), sweep=sweep)
        return compare(row, Peer("<peer>", self.contender("b", [1, 8, 10]), target), RIG, 3)

    def test_ratios_are_of_neighbouring_runs_in_alternating_order(self) -> None:
        result = self.result(MILLIONS, 2)
        self.assertEqual(self.order, "abbaab")
        self.assertEqual(result.ratios, [2, 0.5, 3])
        self.assertRegex(describe(result), r"4.00 M/s +<peer> +8.00 +2.00 \(0.500-3.00\) +>= 2 met")

    def test_targets_follow_the_unit(self) -> None:
        self.assertFalse(self.result(MILLIONS, 2.1).met)
        self.assertTrue(self.result(MICROSECONDS, 0.6).met)
        self.assertIn("<= 0.4 MISSED", describe(self.result(MICROSECONDS, 0.4)))

    def test_rows_are_selected_by_pattern(self) -> None:
        self.assertEqual([r.name for r in select(["evd-*"])], ["evd-one-thread", "evd-two-threads"])
        self.assertFalse(any(row.sweep for row in select([])))
        self.assertRaises(ValueError, select, ["evd-*", "nothing"])

    def test_charts_are_well_formed_and_show_the_gain(self) -> None:
        sweep = [self.result(MILLIONS, 1, ("curve", size)) for size in (1, 64, 4096)]
        with tempfile.TemporaryDirectory() as name:
            draw([self.result(MICROSECONDS, 1), *sweep], Path(name))
            self.assertIn("2.00x", ElementTree.parse(f"{name}/summary.svg").getroot().itertext())
            self.assertEqual(len(ElementTree.parse(f"{name}/curve.svg").findall("{*}circle")), 6)

    def test_instruction_counts_leave_out_the_driver_and_refuse_empty_polls(self) -> None:
        self.assertEqual(cost_per_message(PROFILE.splitlines()), 200)
        polls = ["cfn=dat_evd_dequeue", "calls=9 0", "0 1"]
        self.assertRaises(Failed, cost_per_message, PROFILE.splitlines() + polls)


if __name__ == "__main__":
    unittest.main()
