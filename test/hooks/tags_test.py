#!/usr/bin/python3
"""Runs exercise_tags.c under each hook."""

import unittest
from collections import Counter
from pathlib import Path

from hook_case import EXAMPLE, Case

PROGRAM = Path("test/hooks/exercise_tags").absolute()
USERS_HOOK = str(Path("test/hooks/tag_hook.so").absolute())

SAYS = "2 1 3 4x done\n"
CALLS = (
    "tag_group_create tag_group_add tag_recv tag_inject tag_send tag_probe tag_probe tag_claim"
    " tag_recv_claimed tag_recv tag_cancel tag_group_free"
).split()


class TaggedCalls(Case):
    def watch(self, hooks, **settings):
        result = self.exercise("", program=PROGRAM, hooks=hooks, **settings)
        self.assertEqual(result.out, SAYS)
        return result.err

    def test_a_users_hook_sees_each(self):
        for ia in ("dapple-shm", "dapple-tcp"):
            self.assertEqual(self.watch(USERS_HOOK, ia=ia).split(), CALLS)

    def test_they_pass_a_hook_that_knows_nothing_of_them(self):
        said = self.watch(f"{EXAMPLE},{USERS_HOOK}")
        self.assertEqual([x for x in said.split() if x.startswith("tag_")], CALLS)
        self.assertIn("registered: 200 bytes at most", said)

    def test_trace(self):
        self.assert_lines(
            self.watch("trace"),
            "dat_ep_create(*service_type=DAPPLE_SERVICE_TYPE_TAGGED",
            "dapple_tag_group_create(ia=ia1, pz=pz1, evd=evd3, *) = DAT_SUCCESS, group=group1@",
            "dapple_tag_group_add(group=group1, ep=ep2) = DAT_SUCCESS",
            "dapple_tag_recv(source=group1, *cookie=0x1, tag=0xa0, ignore=0xf) = DAT_SUCCESS",
            "dapple_tag_inject(ep=ep1, *length=8, tag=0xb1, data=NULL) = DAT_SUCCESS",
            "dapple_tag_send(ep=ep1, *cookie=0x2, tag=0xa1, data=0xda7a, *) = DAT_SUCCESS",
            "{DAPPLE_TAG_EVENT, ep=ep2, cookie=0x1, *length=60, tag=0xa1, data=0xda7a, operation=tag_receive",
            "dapple_tag_probe(source=ep2, tag=0xc1, ignore=0x0) = DAT_QUEUE_EMPTY",
            "dapple_tag_probe(source=ep2, tag=0xb1, *message={ep=ep2, tag=0xb1, length=8}",
            "dapple_tag_claim(source=group1, *length=8, claim=",
            "dapple_tag_recv_claimed(source=ep2, *cookie=0x3, claim=",
            "dapple_tag_cancel(source=ep2, cookie=0x4) = DAT_SUCCESS",
            "cookie=0x4, status=DAT_DTO_ERR_FLUSHED, tag=0xc1, operation=tag_receive",
            "dapple_tag_group_free(group=group1) = DAT_SUCCESS",
        )

    def test_a_span_from_each_post_to_its_completion(self):
        self.watch("trace", trace_file="trace.json")
        ends = [x for x in self.load("trace.json")["traceEvents"] if x["ph"] == "e"]
        self.assertEqual(
            [(x["name"], x["args"]["status"], x["args"].get("received")) for x in ends],
            [
                ("tag_send", "DAT_DTO_SUCCESS", None),
                ("tag_receive", "DAT_DTO_SUCCESS", 60),
                ("tag_receive", "DAT_DTO_SUCCESS", 8),
                ("tag_receive", "DAT_DTO_ERR_FLUSHED", None),
            ],
        )

    def test_perf(self):
        self.watch("perf", perf_file="perf.json")
        (report,) = self.load("perf.json")["reports"]
        calls = {name: x for name, x in report["calls"].items() if name.startswith("dapple_")}
        self.assertEqual({name: x["count"] for name, x in calls.items()}, Counter(f"dapple_{x}" for x in CALLS))
        self.assertEqual([calls["dapple_tag_probe"][x] for x in ("missed", "failed")], [1, 0])
        self.assertEqual(
            {
                name: (x["posted"], x["completed"], x["failed"], x["bytes"]["sum"])
                for name, x in report["operations"].items()
            },
            dict(tag_send=(1, 1, 0, 60), tag_inject=(1, 0, 0, 8), tag_receive=(3, 2, 1, 68)),
        )

    def test_each_can_be_made_to_fail(self):
        for call in set(CALLS):
            rule = f"fail:dapple_{call}:status=DAT_INTERNAL_ERROR"
            result = self.exercise("", status=1, program=PROGRAM, hooks="fault", fault=rule)
            self.assertTrue(result.out.endswith(f"dapple_{call}: DAT_INTERNAL_ERROR\n"), result.out)

    def test_completions_are_delayed(self):
        said = self.watch("fault", fault="delay:1ms", log_level="warning")
        self.assertEqual(said.count("delays a completion"), 4)

    def test_a_connection_breaks_before_a_send(self):
        # The group's receive has no message to match, so this ends the wait for it.
        rules = "break:at=2,fail:evd_wait:at=5"
        result = self.exercise("", status=1, program=PROGRAM, hooks="fault", fault=rules, log_level="warning")
        self.assertIn("breaks the connection before dapple_tag_send", result.err)
        self.assertEqual(result.out, "2x dat_evd_wait: DAT_INSUFFICIENT_RESOURCES\n")


if __name__ == "__main__":
    unittest.main()
