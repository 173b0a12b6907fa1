#!/usr/bin/python3
"""Runs exercise.c on dapple-shm under each hook, and reads what the hook wrote."""

import os
import re
import signal
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

from hook_case import EXAMPLE, Case, Result

EXERCISE_DAT1 = Path("test/hooks/exercise_dat1").absolute()
NOT_A_HOOK = "libm.so.6"

TRAFFIC = "connect post settle await_receives poll_sends rdma"
IN_ORDER = "0 1 2 3 4 5 6 7 8 9"
TRAFFIC_SAYS = f"connected\nreceived: {IN_ORDER}\nsent: {IN_ORDER}\nrdma: 20 21\n"
HOSTILE_NAME = 'é😀\x1b[2J"\\\n\udcff'
ESCAPED_NAME = r'"\xc3\xa9\xf0\x9f\x98\x80\x1b[2J\"\\\x0a\xff"'


class Stacking(Case):
    def test_with_none_nothing_is_written(self) -> None:
        for hooks in ("", " , "):
            result = self.exercise(f"{TRAFFIC} close", hooks=hooks, trace_file="trace.txt")
            self.assertEqual((result.out, result.err), (TRAFFIC_SAYS, ""))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_the_first_is_nearest_the_program(self) -> None:
        failure = "= DAT_INSUFFICIENT_RESOURCES"
        fault = "fail:pz_create:at=2"
        self.assertIn(failure, self.exercise("zones", hooks="Trace, fault", fault=fault).err)
        beneath = self.exercise("zones", hooks="fault,trace", fault=fault).err
        self.assertNotIn(failure, beneath)
        self.assertEqual(beneath.count("dat_pz_create("), 200)

    def test_a_hook_does_not_see_another_hooks_questions(self) -> None:
        result = self.exercise(f"{TRAFFIC} close", hooks="perf,trace")
        self.assertNotRegex(result.err, "dat_e(p|vd)_query")

    def test_a_bad_list_fails_the_open(self) -> None:
        self.assert_refused(r'"trcae\x1b", which is not trace, perf, fault', hooks="trcae\x1b")
        self.assert_refused("named already", hooks="perf,trace,perf")
        self.assert_refused('"./absent.so", which does not load', hooks="./absent.so")
        self.assert_refused("it has no dapple_hook_init", hooks=NOT_A_HOOK)

    def test_a_file_that_cannot_be_written_fails_the_open(self) -> None:
        self.assert_refused("No such file or directory", hooks="trace", trace_file="no/trace")
        self.assert_refused("DAPPLE_PERF_FILE names", hooks="perf", perf_file="no/perf.json")

    def test_the_example(self) -> None:
        result = self.exercise(f"register {TRAFFIC} register close", hooks=f"{EXAMPLE},trace")
        self.assertEqual(result.out, TRAFFIC_SAYS)
        self.assertIn(f"registered: {2 * 11264} bytes at most, 11264 not freed\n", result.err)
        self.assertEqual(result.err.count("dat_lmr_query("), 5)


class Trace(Case):
    def test_arguments_results_and_events(self) -> None:
        result = self.exercise(f"{TRAFFIC} atomic disconnect await_end close", hooks="trace")
        self.assertIn(TRAFFIC_SAYS + "atomic: 1234, then 77\nended: disconnected\n", result.out)
        greeting = r'private_data_size=12, private_data="\x1b[2J\"hi\"\x0a\\\xff\x00"'
        self.assert_lines(
            result.err,
            'dat_ia_open(name="dapple-shm", async_evd_qlen=8, *) = DAT_SUCCESS, '
            "async_evd=evd1, ia=ia1@0x",
            "dat_lmr_create(ia=ia1, *length=11264, pz=pz1, privileges=DAT_MEM_PRIV_LOCAL_READ_FLAG|"
            "*|DAT_IB_MEM_PRIV_REMOTE_ATOMIC, *) = DAT_SUCCESS, lmr=lmr1@0x*, lmr_context=0x",
            "dat_ep_create(ia=ia1, pz=pz1, recv_evd=evd2, request_evd=evd3, connect_evd=evd4, "
            "attr=NULL) = DAT_SUCCESS, ep=ep1@",
            f"dat_ep_connect(ep=ep1, address=127.0.0.1, *timeout=20000000us, {greeting}, ",
            "dat_evd_wait(evd=evd8, timeout=20000000us, threshold=1) ...\n",
            "event={DAT_CONNECTION_REQUEST_EVENT, sp=psp1, conn_qual=*, cr=cr1}, nmore=0",
            f"dat_cr_query(cr=cr1, *{greeting}, local_ep=NULL}}",
            f"dat_cr_accept(cr=cr1, ep=ep2, {greeting}) = DAT_SUCCESS",
            f"event={{DAT_CONNECTION_EVENT_ESTABLISHED, ep=ep1, {greeting}}}",
            "dat_ep_post_send(ep=ep1, num_segments=1, segments=[{address=0x*, length=512, "
            "lmr_context=0x*}], cookie=0x9, flags=DAT_COMPLETION_DEFAULT_FLAG) = DAT_SUCCESS",
            "event={DAT_DTO_COMPLETION_EVENT, ep=ep2, cookie=0x9, status=DAT_DTO_SUCCESS, "
            "length=512, operation=receive, since_post=",
            "num_segments=3, segments=[{*}, {*}, {*}], cookie=0x14, remote={*length=1024, *}, "
            "flags=DAT_COMPLETION_SUPPRESS_FLAG)",
            "dat_ib_post_cmp_and_swap(ep=ep1, expected=1234, desired=77, *cookie=0x1f",
            "event={DAT_IB_DTO_EVENT, *operation=fetch_and_add, *type=DAT_IB_FETCH_AND_ADD}",
            "event={DAT_CONNECTION_EVENT_DISCONNECTED, ep=ep1}",
            "dat_ia_close(ia=ia1, flags=DAT_CLOSE_ABRUPT_FLAG) = DAT_SUCCESS",
        )
        for line in result.err.splitlines():
            self.assertRegex(line, rf"^dapple\[{result.pid}/{result.pid}\] \[[\w.-]+\] \d+\.\d{{6}} dat_")

    def test_mistakes(self) -> None:
        result = self.exercise("misuse", hooks="trace")
        self.assertEqual(result.out, self.exercise("misuse").out)
        self.assert_lines(
            result.err,
            "dat_pz_free(pz=pz2(freed)) = DAT_INVALID_HANDLE/DAT_INVALID_HANDLE_PZ",
            "dat_pz_free(pz=NULL) = DAT_INVALID_HANDLE",
            "dat_pz_create(ia=ia1, pz=NULL) = DAT_INVALID_PARAMETER/DAT_INVALID_ARG2",
        )

    def test_a_run_of_empty_polls_takes_one_line(self) -> None:
        polls = re.findall("dat_evd_dequeue.*", self.exercise("software", hooks="trace").err)
        self.assertEqual(len(polls), 2)
        self.assertIn("(evd=evd2) = DAT_QUEUE_EMPTY", polls[0])
        self.assert_lines(polls[1], "(evd=evd2)*pointer=0xabc}*after 999 more that found nothing")

    def test_a_long_wait_shows_even_after_empty_polls(self) -> None:
        trace = self.exercise("connect glance post await_receives", hooks="trace").err
        self.assertNotIn("timeout=20000us", trace)
        self.assertEqual(trace.count("(evd=evd5, timeout=20000000us, threshold=1) ...\n"), 10)

    def test_a_name_is_escaped(self) -> None:
        result = self.exercise("", status=1, ia=HOSTILE_NAME, hooks="trace")
        self.assert_lines(result.err, f"name={ESCAPED_NAME}, *= DAT_PROVIDER_NOT_FOUND")

    def test_processes_share_a_text_file(self) -> None:
        (self.folder / "trace").write_text("earlier\n")
        children = [self.start("zones", hooks="trace", trace_file="trace") for _ in range(2)]
        results = [self.finish(child) for child in children]
        first, *lines = (self.folder / "trace").read_text().splitlines()
        self.assertEqual((first, results[0].err), ("earlier", ""))
        writers = Counter(line.split("/")[0] for line in lines)
        self.assertEqual(writers, {f"dapple[{x.pid}": 402 for x in results})


class ChromeTrace(Case):
    def trace(self, steps: str, **options: Any) -> Result:
        return self.exercise(steps, hooks="trace", trace_file="trace.json", **options)

    def spans(self) -> list[tuple[str, dict[str, Any]]]:
        """The name of each, with the arguments of both its ends, in the order of the posts."""
        events = self.load("trace.json")["traceEvents"]
        starts = {x["id"]: x for x in events if x["ph"] == "b"}
        self.assertEqual(len(starts), sum(x["ph"] == "b" for x in events))
        for end in (x for x in events if x["ph"] == "e"):
            start = starts[end["id"]]
            self.assertEqual([start[x] for x in ("cat", "name")], [end["cat"], end["name"]])
            self.assertLessEqual(start["ts"], end["ts"])
            self.assertNotIn("status", start["args"])
            start["args"] |= end["args"]
        return [(x["name"], x["args"]) for x in starts.values()]

    def writers(self) -> dict[str, set[int]]:
        names = (path.name for path in self.folder.iterdir())
        return {x: {event["pid"] for event in self.load(x)["traceEvents"]} for x in names}

    def test_a_span_from_each_post_to_its_completion(self) -> None:
        self.trace(f"{TRAFFIC} close")
        done = {"status": "DAT_DTO_SUCCESS"}
        receive, request = done | {"on": "ep2", "bytes": 1024}, done | {"on": "ep1"}
        self.assertEqual(
            self.spans(),
            [("receive", {**receive, "cookie": hex(n), "received": 2**n}) for n in range(10)]
            + [("send", {**request, "cookie": hex(n), "bytes": 2**n}) for n in range(10)]
            + [("rdma_write", {**request, "cookie": "0x14", "bytes": 200})]
            + [("rdma_read", {**request, "cookie": "0x15", "bytes": 100})],
        )
        calls = {x["name"]: x for x in self.load("trace.json")["traceEvents"] if x["ph"] == "X"}
        self.assertIn(r'private_data="\x1b[2J\"hi\"', calls["dat_ep_connect"]["args"]["inputs"])
        self.assertGreater(calls["dat_ia_open"]["dur"], 0)

    def test_a_send_and_a_receive_with_one_cookie(self) -> None:
        for evds in ("", "merge"):
            self.trace(f"{evds} connect twins close")
            self.assertEqual(
                [(name, x["on"], x["status"]) for name, x in self.spans()],
                [
                    ("receive", "ep1", "DAT_DTO_SUCCESS"),
                    ("receive", "ep2", "abandoned"),
                    ("send", "ep2", "DAT_DTO_SUCCESS"),
                ],
            )
            (self.folder / "trace.json").unlink()

    def test_it_is_whole_when_the_program_is_killed(self) -> None:
        self.trace("connect post await_receives die", status=-signal.SIGKILL)
        self.assertEqual(["status" in x for _, x in self.spans()], [True] * 10 + [False] * 10)

    def test_it_is_whole_when_there_is_no_more_room(self) -> None:
        result = self.trace("limit_files zones close")
        self.assertEqual(result.out, f"zones: {'.' * 200}\n")
        self.assertEqual(result.err.count("can take no more: File too large"), 1)
        self.assertGreater(len(self.load("trace.json")["traceEvents"]), 5)

    def test_no_process_overwrites_anothers(self) -> None:
        (self.folder / "trace.json").touch()
        children = [self.start("zones", hooks="trace", trace_file="trace.json") for _ in range(3)]
        results = [self.finish(child) for child in children] + [self.trace("close")]
        writers = self.writers()
        (first,) = writers.pop("trace.json")
        others = [x for x in results if x.pid != first]
        self.assertEqual(writers, {f"trace.{x.pid}.json": {x.pid} for x in others})
        self.assertEqual(len(others), 3)
        for other in others:
            self.assertIn(f'/trace.{other.pid}.json"', other.err)

    def test_a_forked_child_has_its_own(self) -> None:
        result = self.exercise("fork close", hooks="trace", trace_file="%p.json")
        child = int(re.findall(r"child (\d+): 0\n", result.out)[0])
        self.assertEqual(self.writers(), {f"{x}.json": {x} for x in (result.pid, child)})


class Perf(Case):
    def reports(self, steps: str, **options: Any) -> Any:
        self.exercise(steps, hooks="perf", perf_file="perf.json", **options)
        return self.load("perf.json")["reports"]

    def test_calls_bytes_and_histograms(self) -> None:
        (report,) = self.reports(f"{TRAFFIC} atomic close")
        self.assertEqual((report["ia"], report["closed"]), ("dapple-shm", True))
        calls, operations = report["calls"], report["operations"]
        for call, count in dict(ia_open=1, evd_create=7, ep_post_send=10, ia_close=1).items():
            self.assertEqual(calls[f"dat_{call}"]["count"], count)
        self.assertEqual(
            {name: (x["posted"], x["completed"], x["bytes"]["sum"]) for name, x in operations.items()},
            dict(
                send=(10, 10, 1023),
                receive=(10, 10, 1023),
                rdma_write=(2, 1, 500),
                rdma_read=(1, 1, 100),
                fetch_and_add=(1, 1, 8),
                cmp_and_swap=(1, 1, 8),
            ),
        )
        sizes = [{"from": 2**n, "count": 1} for n in range(10)]
        self.assertEqual(operations["receive"]["bytes"]["buckets"], sizes)
        latency = operations["send"]["latency_ns"]
        self.assertEqual(sum(x["count"] for x in latency["buckets"]), 10)
        self.assertEqual(latency["max"] // latency["buckets"][-1]["from"], 1)

    def test_highest_fill(self) -> None:
        evds = self.reports("connect post settle await_receives poll_sends software close")[0]["evds"]
        full = dict(length=32, events=10, highest_fill=10, exact=True)
        self.assertEqual((evds["evd3"], evds["evd5"]), (full, full))  # polled, and waited on
        self.assertEqual((evds["evd2"]["highest_fill"], evds["evd4"]["highest_fill"]), (0, 1))
        self.assertEqual(evds["evd9"], dict(length=32, events=1, highest_fill=5, exact=True))

    def test_an_evd_that_is_never_read(self) -> None:
        evd = self.reports("connect post settle close")[0]["evds"]["evd5"]
        self.assertEqual((evd["events"], evd["highest_fill"]), (0, 10))

    def test_failures_and_misses_at_exit(self) -> None:
        stray, report = self.reports("misuse software")
        self.assertEqual((stray["ia"], stray["calls"]["dat_pz_free"]["failed"]), (None, 1))
        self.assertFalse(report["closed"])
        polls = report["calls"]["dat_evd_dequeue"]
        self.assertEqual((polls["count"], polls["missed"], polls["failed"]), (1001, 1000, 0))
        self.assertEqual(report["calls"]["dat_pz_create"]["failed"], 1)

    def test_each_ia_is_reported_once(self) -> None:
        reports = self.reports("close open close_at_exit")
        self.assertEqual([x["closed"] for x in reports], [True, True])

    def test_a_forked_child_reports_only_what_it_did(self) -> None:
        (parent,) = self.reports("zones fork close")
        (name,) = (x.name for x in self.folder.glob("perf.*.json"))
        (child,) = self.load(name)["reports"]
        self.assertEqual([x["calls"]["dat_pz_create"]["count"] for x in (parent, child)], [201, 1])

    def test_the_table(self) -> None:
        table = self.exercise(f"{TRAFFIC} close", ia=HOSTILE_NAME, adapter="dapple-shm", hooks="perf").err
        self.assert_lines(
            re.sub(" +", " ", table),
            f"perf: IA {ESCAPED_NAME}, closed after ",
            "\n dat_ep_post_send 10 0 0 ",
            "\n send 10 10 0 1023 ",
            "\n rdma_write size count\n 128B to below 256B 1 #*\n 256B to below 512B 1 #",
            "\n receive latency count\n",
            "\n evd5 32 10 10\n",
        )

    def test_a_name_stays_text(self) -> None:
        (report,) = self.reports("close", ia=HOSTILE_NAME, adapter="dapple-shm")
        self.assertEqual(report["ia"], HOSTILE_NAME.replace("\udcff", "\ufffd"))


class Fault(Case):
    def inject(self, fault: str, steps: str, **options: Any) -> str:
        return self.exercise(steps, hooks="fault", fault=fault, **options).out

    def zones(self, fault: str, **options: Any) -> str:
        """The open takes the first chance, so these are the 2nd to the 201st."""
        return self.inject(fault, "zones", **options).split()[1]

    def test_chosen_calls_fail(self) -> None:
        self.assertEqual(self.zones("fail:pz_create:at=4"), "..x" + "." * 197)
        self.assertEqual(self.zones(" FAIL : dat_pz_c* : After=11 ,"), "." * 10 + "x" * 190)
        self.assertEqual(self.zones("fail:pz_create:at=2,fail:pz_create:at=4")[:4], "x.x.")
        self.assertEqual(
            self.inject("fail:ib_post_*:status=invalid_state", "connect atomic", status=1),
            "connected\ndat_ib_post_fetch_and_add: DAT_INVALID_STATE\n",
        )
        self.assertEqual(
            self.inject("fail:ia_open", "", status=1), "dat_ia_openv: DAT_INSUFFICIENT_RESOURCES\n"
        )

    def test_the_seed_decides(self) -> None:
        first = self.zones("fail:pz_create:after=1:rate=25%", fault_seed="7")
        self.assertEqual(self.zones("fail:pz_create:after=1:rate=0.25", fault_seed="7"), first)
        self.assertNotEqual(self.zones("fail:pz_create:after=1:rate=25%", fault_seed="8"), first)
        self.assertIn(first.count("x"), range(30, 71))

    def test_delays_keep_the_order(self) -> None:
        self.assertEqual(self.inject("delay:2ms:rate=50%", f"{TRAFFIC} close"), TRAFFIC_SAYS)

    def test_a_delay_holds_back_what_follows_until_a_close(self) -> None:
        self.assertEqual(
            self.inject("delay:3600s:at=3", "connect post settle glance close_under_waiter"),
            "connected\nthere: 0 1, then DAT_TIMEOUT_EXPIRED\nwoken: DAT_ABORT\n",
        )

    def test_a_delay_lasts_and_loses_no_trigger(self) -> None:
        steps = "cno connect post notified_receives poll_sends close"
        result = self.exercise(steps, hooks="perf,fault", fault="delay:5ms", perf_file="perf.json")
        self.assertEqual(result.out, f"connected\nnotified: {IN_ORDER}\nsent: {IN_ORDER}\n")
        operations = self.load("perf.json")["reports"][0]["operations"]
        self.assertGreaterEqual(operations["receive"]["latency_ns"]["max"], 50_000_000)
        self.assertGreaterEqual(operations["send"]["latency_ns"]["max"], 100_000_000)

    def test_a_connection_breaks(self) -> None:
        out = self.inject("break:at=11", "connect post poll_sends rdma await_end close")
        self.assertRegex(out, f"sent: {IN_ORDER}\nrdma: 20x 20x\nended: broken\nthe peer knows\n")

    def test_a_disconnect_is_still_one(self) -> None:
        self.assertIn("ended: disconnected", self.inject("break", "connect disconnect await_end"))

    def test_each_fault_is_logged(self) -> None:
        result = self.exercise("zones", hooks="fault", fault="fail:pz_create:at=5", log_level="warning")
        self.assertRegex(result.err, r"^.*\] fault rule 1, on its chance 5, fails dat_pz_create\n$")

    def test_a_bad_specification_fails_the_open(self) -> None:
        for fault, message in {
            "": "Set DAPPLE_FAULT to rules such as",
            "explode": '"explode", which is not fail:CALL, delay:TIME or break',
            "fail": "is not fail:CALL",
            "fail:": "names no DAT call",
            "break,fail:ep_sned\x1b": r'"ep_sned\x1b", which names no DAT call',
            "fail:pz_free,at=3": '"at=3", which is not fail:CALL',
            "fail:pz_free:at=0": '"at=0", which needs a whole number from 1',
            "break:after=-1": "needs a whole number from 0",
            "break:rate=10": "needs a rate from 0 to 1",
            "break:rate=nan": "needs a rate",
            "break:status=DAT_ABORT": "in a fail rule",
            "break:at=1:at=2": "gives an option twice",
            "break:at=2:after=2": "can never act",
            "fail:*:status=DAT_SUCCESS": "names no DAT error",
            "delay:5": '"5", which is not a time',
            "delay:3601s": "not a time from 1us to 3600s",
            "break," * 1000: "longer than 4096 bytes",
        }.items():
            with self.subTest(fault[:40]):
                self.assert_refused(message, hooks="fault", fault=fault)


class Log(Case):
    def levels(self, **settings: Any) -> set[str]:
        steps = "connect post poll_sends rdma await_end close"
        log = self.exercise(steps, hooks="fault", fault="break:at=11", **settings).err
        return set(re.findall(r"^dapple\[\d+\]: (\w+): ", log, re.MULTILINE))

    def test_levels(self) -> None:
        names = ["warning", "info", "debug"]
        for mask, count in {"0": 0, "0x1001": 0, "3": 1, "0x8001": 2, "0x9": 3, "0xffff": 3}.items():
            self.assertEqual(self.levels(DAPL_DBG_TYPE=mask), set(names[:count]), mask)
        self.assertEqual(self.levels(DAPL_DBG_TYPE="0xffff", log_level="WARNING"), {"warning"})

    def test_messages(self) -> None:
        steps = "connect disconnect await_end close"
        log = self.exercise(steps, ia=HOSTILE_NAME, adapter="dapple-shm", log_level="debug").err
        self.assertEqual(len(re.findall(r"info: \[\S+\] EP \w+, peer 127.0.0.1 .*: connected", log)), 2)
        host = f"[{os.uname().nodename}]"
        self.assert_lines(
            log,
            f'info: {host} opened IA {ESCAPED_NAME} as 0x*: "dapple-shm" at 127.0.0.1',
            f"debug: {host} listening on qualifier ",
            f"debug: {host} EP 0x*, peer 127.0.0.1 qualifier *: connecting",
            f"debug: {host} a request from 127.0.0.1 for qualifier ",
            f"info: {host} EP 0x*: disconnected",
            f"info: {host} closed IA 0x",
        )
        self.assert_lines(
            self.exercise("", status=1, ia=HOSTILE_NAME, log_level="warning").err,
            f"warning: {host} cannot open IA {ESCAPED_NAME}: DAT_PROVIDER_NOT_FOUND",
        )


class Dat1(Case):
    """Hooks see a DAT 1.2 program's calls as the 2.0 calls that they become."""

    def test_trace_and_perf(self) -> None:
        result = self.exercise(
            f"{TRAFFIC} close", program=EXERCISE_DAT1, hooks="trace,perf", perf_file="perf.json"
        )
        self.assertEqual(result.out, TRAFFIC_SAYS)
        self.assert_lines(
            result.err,
            'dat_ia_open(name="dapple-shm", *version_major=1, version_minor=2, *ia=ia1@',
            "dat_ep_post_send(ep=ep1, *length=512, *cookie=0x9",
            "ep=ep2, cookie=0x9, status=DAT_DTO_SUCCESS, length=512, operation=receive",
        )
        (report,) = self.load("perf.json")["reports"]
        self.assertEqual(report["operations"]["send"]["bytes"]["sum"], 1023)
        self.assertEqual(report["evds"]["evd3"]["highest_fill"], 10)

    def test_fault(self) -> None:
        fault = "fail:pz_create:at=3,delay:1ms:rate=50%,break:at=11"
        steps = "zones connect post poll_sends rdma await_end"
        out = self.exercise(steps, program=EXERCISE_DAT1, hooks="fault", fault=fault).out
        self.assertRegex(out, rf"zones: \.x\.+\nconnected\nsent: {IN_ORDER}\n.*\nended: broken\n")


if __name__ == "__main__":
    unittest.main()
