#!/usr/bin/python3
"""`dapple doctor --fabric` in the guest. scripts/test starts it under the rig."""

import os
import re
import socket
import subprocess
import unittest

DOCTOR = ["tool/dapple", "doctor", "--fabric"]
EXERCISES = ["connect", "reject", "send", "write", "read", "immediate data", "fetch-add",
             "compare-swap", "RMR", "SRQ", "datagrams"]
RIG = os.environ["LD_PRELOAD"]


def start(*words: str, preload: str, lid: int = 7) -> "subprocess.Popen[str]":
    environment = os.environ | {"LD_PRELOAD": preload, "DAT_TEST_LID": str(lid)}
    return subprocess.Popen([*DOCTOR, *words], env=environment, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def listen(preload: str) -> tuple["subprocess.Popen[str]", str]:
    """Returns the second host, and its port."""
    server = start("--listen", "127.0.0.1", "--port", "0", preload=preload, lid=8)
    for line in server.stdout or ():
        if line.startswith("Waiting"):
            return server, line.split()[-1]
    raise AssertionError("it never listened")


def verdicts(report: str, manager: str) -> dict[str, str]:
    found = re.findall(rf"^(\w+) +dapple-rxe0-1, {manager}, ([^:]+):", report, re.MULTILINE)
    return {exercise: verdict for verdict, exercise in found}


class DoctorTest(unittest.TestCase):
    def report_of(self, process: "subprocess.Popen[str]", status: int) -> str:
        report = process.communicate()[0]
        self.assertEqual(process.returncode, status, report)
        return report

    def test_alone_on_roce_it_finds_damaged_data_and_nothing_else(self) -> None:
        report = self.report_of(start(preload=os.path.abspath("tool/corrupt.so")), 1)
        self.assertRegex(report, r"ok +system: Dapple \S+, Linux \S+, x86_64, glibc")
        self.assertRegex(report, r"ok +dapple-rxe0-1: .*link_layer Ethernet.*driver rxe, MTU 1024")
        damaged = {"send", "write", "read", "RMR", "SRQ"}
        expected = {name: "FAILED" if name in damaged else "ok" for name in EXERCISES}
        self.assertEqual(verdicts(report, "rdma_cm"), expected, report)
        self.assertEqual(verdicts(report, "sockets"), expected, report)
        self.assertEqual(verdicts(report, "ud"), {"connect": "skipped"}, report)
        self.assertRegex(report, "sockets, send: on the other side, wrong payload at byte 0")

    def test_with_a_second_host_on_infiniband(self) -> None:
        server, port = listen(RIG)
        client = start("--server", "127.0.0.1", "--port", port, preload=RIG)
        for process in client, server:
            # The rig cannot serve rdma_cm.
            report = self.report_of(process, 1)
            self.assertEqual(verdicts(report, "rdma_cm"), {"connect": "FAILED"}, report)
            for manager in "sockets", "ud":
                self.assertEqual(verdicts(report, manager), dict.fromkeys(EXERCISES, "ok"), report)

    def test_a_stranger_or_a_wrong_name_ends_it(self) -> None:
        server, port = listen(RIG)
        with socket.create_connection(("127.0.0.1", int(port))) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
            self.assertIn("the caller is not", self.report_of(server, 1))
        report = self.report_of(start("--ia", "dapple-mlx5_0-1", preload=RIG), 1)
        self.assertIn('no active port called "dapple-mlx5_0-1"', report)


if __name__ == "__main__":
    unittest.main()
