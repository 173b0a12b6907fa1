#!/usr/bin/env python3
"""usage: bench_test.py DAPPLE CORRUPT_LIBRARY

What `dapple bench` prints, checks and refuses. Nothing here depends on a speed.
"""

import csv
import json
import os
import re
import socket
import struct
import subprocess
import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

DAPPLE, CORRUPT = sys.argv[1:3]
IA = "--ia=dapple-shm"

# The first release's job: version, test, operation, target, size, window, endpoints, pause, check.
PLAIN_JOB = struct.Struct("=9I")
PLAIN_VERSION = 0xDABE0001

# A letter for each line of a trace that tells of the pattern of calls.
LETTERS = {"p": r"dat_ep_post_(send|rdma_write).*length=8.*SUPPRESS",
           "P": r"dat_ep_post_(send|rdma_write).*length=8",
           "r": r"operation=receive",
           "c": r"length=8, operation=(send|rdma_write)",
           "e": r"DAT_QUEUE_EMPTY"}
UNSHOWN_POLLS = r"after (\d+) more that found nothing"  # since the last "e", posts or none between


def bench(arguments: str, **env: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([DAPPLE, "bench", *arguments.split()], env=os.environ | env,
                          capture_output=True, text=True, timeout=50, check=False)


@contextmanager
def server() -> Iterator[tuple[subprocess.Popen[str], int]]:
    with subprocess.Popen([DAPPLE, "bench", "serve", "127.0.0.1", "--port=0", IA], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield process, int(process.stdout.readline().split()[-1])
        finally:
            process.kill()


class BenchTest(unittest.TestCase):
    def output(self, arguments: str) -> str:
        done = bench(f"{arguments} {IA}")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def rows(self, arguments: str) -> Any:
        return json.loads(self.output(f"{arguments} --format=json"))

    def calls(self, arguments: str, letters: str) -> tuple[str, str]:
        """The client's calls and the server's, as those of LETTERS.

        A warm-up of a tenth of the iterations comes first.
        """
        done = bench(f"{arguments} {IA} --size=8", DAPPLE_HOOKS="trace")
        self.assertEqual(done.returncode, 0, done.stderr[-500:])
        sides: dict[str, str] = {}
        for process, call in re.findall(r"^dapple\[(\d+)/\d+\] (.*)", done.stderr, re.MULTILINE):
            unshown = re.search(UNSHOWN_POLLS, call)
            word = "e" * int(unshown[1]) if unshown else ""
            word += next((key for key in LETTERS if re.search(LETTERS[key], call)), "")
            sides[process] = sides.get(process, "") + "".join(c for c in word if c in letters)
        client, target = sides.values()  # the client opens its IA first
        return client, target

    def test_the_formats_hold_the_same_rows(self) -> None:
        work = "register --size=3..12,1KiB --iterations=5"
        table = [line.split() for line in self.output(work).splitlines()]
        commas = list(csv.reader(self.output(f"{work} --format=csv").splitlines()))
        rows = self.rows(work)
        expected = [["dapple-shm", size, 5] for size in (3, 6, 12, 1024)]
        self.assertEqual([list(row.values())[:3] for row in rows], expected)
        for lines in (table, commas):
            self.assertEqual(lines[0], list(rows[0]))
            self.assertEqual([[ia, int(size), int(n)] for ia, size, n, _, _ in lines[1:]], expected)

    def test_every_operation_carries_checked_payloads(self) -> None:
        work = "--op=send,write,read,fetch-add,compare-swap --size=1,70000 --iterations=40 --check"
        latencies, streams = self.rows(f"latency {work}"), self.rows(f"bandwidth {work} --window=5")
        expected = [(op, size) for op in ("send", "write", "read") for size in (1, 70000)]
        expected += [("fetch-add", 8), ("compare-swap", 8)]
        for rows in (latencies, streams):
            self.assertEqual([(row["op"], row["bytes"]) for row in rows], expected)
        for row in latencies:
            self.assertTrue(0 < row["p50_us"] <= row["p99_us"] <= row["p99.9_us"], row)
        for row in streams:
            self.assertAlmostEqual(row["messages_per_s"] * row["bytes"] / row["mib_per_s"], 2**20,
                                   delta=100)

    def test_the_other_modes_run(self) -> None:
        for work, column, value in (
                ("latency --op=write --target=spins --check --iterations=9", "target", "spins"),
                ("latency --op=write --target=sleeps --check --iterations=9", "target", "sleeps"),
                ("latency --idle-endpoints=3 --pause=1 --iterations=9", "iterations", 9),
                ("bandwidth --iterations=3000", "window", 32)):
            with self.subTest(work):
                self.assertEqual(self.rows(f"{work} --size=8")[0][column], value)
        self.assertEqual(self.rows("connect --connections=5")[0]["connections"], 5)
        self.assertGreaterEqual(self.rows("idle --connections=5 --seconds=0.01")[0]["cpu_percent"], 0)

    def test_the_patterns_carry_checked_payloads(self) -> None:
        for work in ("latency --op=send,write --burst=5 --signal-every=3",
                     "latency --op=send,write --burst=40 --target=spins",
                     "latency --op=send,write --target=spins --polls=3 --signal-every=32",
                     "latency --op=send,write --target=spins --spin-after=completion --polls=3",
                     "latency --op=send,write,read,fetch-add --target=computes --compute=5",
                     "bandwidth --op=send,write,read,fetch-add --burst=7 --signal-every=3",
                     "bandwidth --op=send,write,read,fetch-add --window=4 --signal-every=4",
                     "bandwidth --burst=7 --await=answer --target=computes --compute=5 --polls=9"):
            for ia in ("dapple-shm", "dapple-tcp"):
                with self.subTest(work, ia=ia):
                    done = bench(f"{work} --ia={ia} --size=1,5000 --iterations=45 --check",
                                 DAPPLE_TCP_INTERFACE="lo")
                    self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr[:6000])

    def test_tagged_messages_carry_checked_payloads(self) -> None:
        for work in ("latency --op=tagged --size=1,70000",
                     "latency --op=tagged,inject --size=128 --burst=5 --signal-every=3",
                     "latency --op=tagged,inject --size=8 --threads=1",
                     "bandwidth --op=tagged --size=1,70000 --window=5",
                     "bandwidth --op=tagged,inject --size=8 --burst=7 --await=answer",
                     "bandwidth --op=inject --size=8 --other-receives=99 --other-messages=99"):
            for ia in ("dapple-shm", "dapple-tcp"):
                with self.subTest(work, ia=ia):
                    done = bench(f"{work} --ia={ia} --iterations=45 --check",
                                 DAPPLE_TCP_INTERFACE="lo")
                    self.assertEqual((done.returncode, done.stderr), (0, ""), done.stderr[:6000])

    def test_bursts_outlast_the_receivers_queue(self) -> None:
        for burst in (3, 1024):
            row, = self.rows(f"bandwidth --burst={burst} --size=8 --iterations=5000")
            self.assertEqual((row["window"], row["iterations"]), (burst, 5000))

    def test_one_request_in_some_is_signalled_and_so_is_the_last(self) -> None:
        for test in ("latency", "bandwidth"):
            client, _ = self.calls(f"{test} --signal-every=4 --iterations=10", "Pp")
            self.assertEqual(client, "P" + "pppP" "pppP" "pP")

    def test_each_burst_is_waited_for(self) -> None:
        work = "bandwidth --burst=4 --iterations=10"
        self.assertEqual(self.calls(work, "Pc")[0], "Pc" + "PPPPcccc" * 2 + "PPcc")
        self.assertEqual(self.calls(work, "Pr")[0], "Pr" + "P" * 10 + "r")
        self.assertEqual(self.calls(f"{work} --await=answer", "Pr"),
                         ("Pr" + "PPPPr" * 2 + "PPr", "r" * 11))

    def test_a_ball_is_a_burst_each_way(self) -> None:
        self.assertEqual(self.calls("latency --burst=3 --iterations=2", "Pr"),
                         ("PPPrrr" * 3, "rrrPPP" * 3))

    def test_a_side_that_spins_polls_before_its_post_or_after_its_completion(self) -> None:
        work = "latency --op=write --target=spins --polls=50 --iterations=2"
        for option, start, polls in (("", "eP", r"^(e{50,}c){3}$"),
                                     ("--spin-after=completion", "P", r"^e*c(e{50,}c){2}e+$")):
            for side in self.calls(f"{work} {option}", "Pce"):
                self.assertTrue(side.startswith(start), side)
                self.assertRegex(side.replace("P", ""), polls)
        row, = self.rows(f"{work} --size=8")
        self.assertGreater(row["polls_us"], 0)

    def test_every_second_ping_follows_the_polls(self) -> None:
        client, _ = self.calls("latency --polls=200000 --iterations=3", "Pe")
        self.assertEqual(client.count("P"), 4)
        self.assertGreater(client.count("e"), 2 * 199_000)
        row, = self.rows("latency --polls=50 --size=8 --iterations=4")
        self.assertGreater(row["polls_us"], 0)

    def test_a_ping_waits_for_a_target_that_computes(self) -> None:
        # The pause leaves the target an empty poll. Half of the next exchange is the latency.
        row, = self.rows("latency --target=computes --compute=80000 --pause=5000 --size=8 "
                         "--iterations=5")
        self.assertGreater(row["p99_us"], 20000)

    def test_events_flow_between_any_threads(self) -> None:
        rows = self.rows("events --producers=0,1,3 --consumers=2 --resize --iterations=20000")
        self.assertEqual([(row["producers"], row["consumers"]) for row in rows],
                         [(0, 1), (1, 2), (3, 2)])
        self.assertTrue(all(row["resizes"] > 0 for row in rows))
        self.assertEqual(self.rows("events --producers=2 --wait --seconds=0.01")[0]["consumer"],
                         "waits")

    def test_threads_carry_checked_payloads_and_are_summed(self) -> None:
        ops = ["send", "write", "read", "fetch-add", "compare-swap"]
        work = f"--op={','.join(ops)} --size=3000 --iterations=12 --check"
        streams = self.rows(f"bandwidth {work} --window=5 --threads=1,3")
        self.assertEqual([(r["op"], r["threads"], r["ias"], r["iterations"]) for r in streams],
                         [(op, threads, 1, 12 * threads) for op in ops for threads in (1, 3)])
        latencies = self.rows(f"latency {work} --threads=2 --ia-per-thread")
        self.assertEqual([(row["op"], row["ias"]) for row in latencies], [(op, 2) for op in ops])
        for row in latencies:
            self.assertAlmostEqual(row["messages_per_s"] * row["mean_us"] / 1e6, 2, places=3)

    def test_waits_are_timed_during_each_kind_of_work(self) -> None:
        work = "wait --during=register,send,write,read --size=300K --seconds=0.001"
        expected = [("register", "thread")]
        expected += [(op, by) for op in ("send", "write", "read") for by in ("thread", "peer")]
        for option, evd in (("", "own"), ("--share-evd", "shared")):
            rows = self.rows(f"{work} {option}")
            self.assertEqual([(row["during"], row["by"]) for row in rows], expected)
            for row in rows:
                self.assertEqual((row["evd"], row["bytes"]), (evd, 300 << 10))
                self.assertTrue(0 < row["mean_ms"] <= row["longest_ms"], row)
                # Only a completion ends a wait early.
                self.assertTrue(evd == "shared" or row["mean_ms"] >= 1, row)

    def test_waits_are_timed_during_a_revocation(self) -> None:
        done = bench(f"wait {IA} --during=revoke --seconds=0.001 --format=json")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual([(row["during"], row["bytes"]) for row in json.loads(done.stdout)],
                         [("revoke", 16 << 20)])

    def test_damaged_payloads_are_caught(self) -> None:
        preload = {"LD_PRELOAD": CORRUPT, "ASAN_OPTIONS": "verify_asan_link_order=0"}
        for test in ("latency", "bandwidth", "bandwidth --threads=2"):
            for op in ("send", "write", "read"):
                with self.subTest(test=test, op=op):
                    done = bench(f"{test} {IA} --op={op} --size=64 --iterations=9 --check "
                                 "--format=json", **preload)
                    self.assertEqual((done.returncode, json.loads(done.stdout)), (1, []))
                    self.assertIn("wrong payload at byte", done.stderr)

    def test_a_server_serves_a_client(self) -> None:
        with server() as (process, port):
            rows = self.rows(f"latency --server=127.0.0.1 --port={port} --size=8,9 --iterations=9")
            self.assertEqual([row["bytes"] for row in rows], [8, 9])
            self.assertEqual(process.wait(20), 0)

    def test_a_server_refuses_another_protocol(self) -> None:
        with server() as (process, port), socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(bytes(100))
            self.assertIn("not this version", process.communicate(timeout=20)[1])

    def test_a_job_with_no_pattern_travels_as_in_the_first_release(self) -> None:
        with server() as (process, port), socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(PLAIN_JOB.pack(PLAIN_VERSION, 0, 0, 0, 0, 32, 0, 0, 0))  # of no bytes
            self.assertIn("out of range", process.communicate(timeout=20)[1])
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [DAPPLE, "bench", "bandwidth", IA, "--op=read", "--size=9",
                       "--server=127.0.0.1", f"--port={listener.getsockname()[1]}"]
            listener.settimeout(20)
            with subprocess.Popen(command, stderr=subprocess.DEVNULL), listener.accept()[0] as peer:
                peer.shutdown(socket.SHUT_WR)
                self.assertEqual(peer.recv(100, socket.MSG_WAITALL),
                                 PLAIN_JOB.pack(PLAIN_VERSION, 1, 2, 0, 9, 32, 0, 0, 0))

    def test_mistakes_are_named(self) -> None:
        for arguments, status, words in (
                ("latency --size=0", 2, '"0" is not a size'),
                ("latency --size=2G", 2, '"2G" is not a size'),
                ("latency --size=8..4", 2, "backwards"),
                ("latency --op=post", 2, "not one of send|write"),
                ("latency --target=sleeps", 2, "must poll"),
                ("latency --op=read --target=spins", 2, "only for the latency of --op send or"),
                ("latency --target=computes", 2, "need each other"),
                ("bandwidth --compute=5", 2, "need each other"),
                ("bandwidth --polls=5", 2, "--polls is only for"),
                ("latency --spin-after=completion", 2, "--spin-after is only for"),
                ("latency --op=read --burst=2", 2, "only for a ping-pong or for bandwidth"),
                ("latency --burst=512 --size=1M", 2, "at most 256M"),
                ("bandwidth --burst=2 --window=2", 2, "--window"),
                ("bandwidth --await=answer", 2, "--burst"),
                ("bandwidth --op=write --burst=2 --await=answer", 2, "only for a --burst of"),
                ("bandwidth --signal-every=33", 2, "cannot exceed --window"),
                ("bandwidth --threads=2 --burst=2", 2, "drop --burst"),
                ("events --wait --consumers=2", 2, "only one thread"),
                ("latency --threads=0", 2, "--threads"),
                ("latency --ia-per-thread", 2, "--threads"),
                ("bandwidth --threads=2 --server=127.0.0.1", 2, "drop --server"),
                ("connect --threads=2", 2, 'unknown option "--threads"'),
                ("wait --during=sleep", 2, "not one of register|send"),
                ("wait --ia=no-such-ia --size=8", 1, "DAT_PROVIDER_NOT_FOUND"),
                ("latency --ia=no-such-ia", 1, "DAT_PROVIDER_NOT_FOUND"),
                (f"events {IA} --producers=1 --cpus=99999", 1, "CPU 99999")):
            with self.subTest(arguments):
                done = bench(arguments)
                self.assertEqual((done.returncode, done.stdout), (status, ""))
                self.assertIn(words, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[3:])
