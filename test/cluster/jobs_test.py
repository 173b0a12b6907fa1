#!/usr/bin/python3 -B
"""What large jobs and their scripts need: descriptors, datagrams, quiet, and output that names its rank."""

import json
import re
import tempfile
import time
import unittest
from pathlib import Path

from hosts import Cluster

AS_NFS = str(Path("test/cluster/as_nfs.so").absolute())


def files(soft, hard):
    return ("prlimit", f"--nofile={soft}:{hard}")


class Descriptors(Cluster):
    def test_a_job_outgrows_the_soft_limit_and_leaves_the_low_numbers(self):
        one, two = self.cluster()
        for host in (two, one):
            server, client = (x.rank(within=files(1024, 4096)) for x in (host, one))
            qualifier = server.listen()
            self.assertEqual(client.connect(server.address, qualifier, count=100), "ESTABLISHED")
            self.assertEqual(client.ask("descriptors").split()[0], "1024")
            self.assertEqual(client.connect(server.address, qualifier, count=1500), "ESTABLISHED")
            for rank in (client, server):
                limit, of_cno, unused = map(int, rank.ask("descriptors").split())
                self.assertGreater(limit, 1600)
                self.assertIn(of_cno, range(1024))
                self.assertGreater(unused, 700)
                self.assertEqual(rank.lines(), [])

    def test_at_the_limit_one_line_gives_a_ulimit_that_is_enough(self):
        one, two = self.cluster()
        qualifier = two.rank(within=files(1024, 8192)).listen()
        for hard, settings in ((1024, {}), (4096, {"DAPPLE_RAISE_FILE_LIMIT": "0"})):
            client = one.rank(within=files(1024, hard), **settings)
            outcome = client.connect("10.9.0.2", qualifier, count=1100)
            self.assertEqual(outcome, "DAT_INSUFFICIENT_RESOURCES")
            self.assert_says(client, "[node01]", "all 1024 descriptors", "'ulimit -n 4096'")
            self.assertEqual("above the hard limit" in client.lines()[0], hard == 1024)
            client.kill()
        client = one.rank(within=files(4096, 4096))
        self.assertEqual(client.connect("10.9.0.2", qualifier, count=1100), "ESTABLISHED")

    def test_a_listener_at_the_limit_goes_by_the_size_of_the_job(self):
        one, two = self.cluster()
        server = two.rank(within=files(64, 64), SLURM_NTASKS="4096")
        self.assertEqual(one.rank().connect("10.9.0.2", server.listen(), 500, 80), "TIMED_OUT")
        self.assert_says(server, "cannot accept", "'ulimit -n 16384'")


class Datagrams(Cluster):
    def test_each_ia_finds_a_peer_on_its_own_host_and_on_another(self):
        one, two = self.cluster()
        for ours in ("dapple", "dapple-tcp"):
            for host, theirs in ((one, "dapple"), (one, "dapple-tcp"), (two, "dapple"), (two, "dapple-tcp")):
                server, client = host.rank(theirs), one.rank(ours)
                outcome = client.ask("resolve", server.address, server.listen(), 10_000, 1)
                self.assertEqual((outcome, server.ask("event")), ("UD_ESTABLISHED",) * 2)
                self.assertEqual(client.lines(), [])


class Output(Cluster):
    def test_a_mask_of_0_silences_warnings_and_not_failures(self):
        one, _ = self.cluster()
        script = {"DAPL_ACK_RETRY": "10", "DAPL_IB_MTU": "4000", "DAPPLE_SPIN": "1"}
        self.assertEqual(len(one.rank(**script).lines()), 3)
        self.assertEqual(len(one.rank(DAPL_DBG_TYPE="3", **script).lines()), 3)
        self.assertEqual(one.rank(DAPPLE_LOG_LEVEL="error", **script).lines(), [])
        rank = one.rank(DAPL_DBG_TYPE="0", **script)
        self.assertEqual(rank.lines(), [])
        rank.connect("10.9.0.2", 5000)
        self.assert_says(rank, "nothing listens there")

    def test_every_line_names_the_host_and_the_rank(self):
        _, two = self.hosts()
        noisy = {"DAPPLE_HOOKS": "trace,perf", "DAPPLE_LOG_LEVEL": "debug", "DAPL_ACK_RETRY": "10"}
        for launcher, name in (
            ({}, "node02"),
            ({"PMI_RANK": "not\x1bone"}, "node02"),
            ({"SLURM_PROCID": "7"}, "node02 rank 7"),
            ({"SLURM_PROCID": "1", "OMPI_COMM_WORLD_RANK": "4095"}, "node02 rank 4095"),
            ({"SLURM_PROCID": "1", "PMI_RANK": "0"}, "node02 rank 0"),
        ):
            rank = two.rank(**noisy, **launcher)
            rank.ask("close")
            lines = [x for x in rank.lines() if x.startswith("dapple")]
            for kind in ("DAPL_ACK_RETRY", "info: ", "dat_ia_open(", "perf: "):
                self.assertTrue(any(kind in x for x in lines), kind)
            self.assertEqual([x for x in lines if f" [{name}] " not in x], [])

    def run_twins(self, names, **settings):
        """A process on each host, with the same ID and another uptime. Returns their folder."""
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        settings |= {f"DAPPLE_{x}_FILE": f"{folder.name}/{y}" for x, y in zip(("TRACE", "PERF"), names)}
        within = ("unshare", "--pid", "--time", "--monotonic=1000", "--fork", "--kill-child")
        one, two = self.hosts()
        ranks = [
            host.rank(user=0, within=own, DAPPLE_HOOKS="trace,perf", **settings)
            for host, own in ((one, within[:2] + within[4:]), (two, within))
        ]
        for rank in ranks:
            self.assertEqual(rank.exit(), 0)
        return Path(folder.name)

    def test_json_files_of_two_hosts_are_whole_and_open_together(self):
        for name, settings in (("%p", {}), ("all", {"LD_PRELOAD": AS_NFS}), ("%h.%r", {})):
            folder = self.run_twins((f"t{name}.json", f"p{name}.json"), **settings)
            reports = [json.loads(x.read_text())["reports"][0] for x in folder.glob("p*")]
            self.assertEqual(sorted((x["host"], x["pid"]) for x in reports), [("node01", 1), ("node02", 1)])

            events = [e for x in folder.glob("t*") for e in json.loads(x.read_text())["traceEvents"]]
            processes = {x["pid"]: x["args"]["name"] for x in events if x["ph"] == "M"}
            self.assertEqual(sorted(processes.values()), ["rank[1] on node01", "rank[1] on node02"])
            opens = [x for x in events if x["name"] == "dat_ia_open"]
            self.assertEqual({x["pid"] for x in opens}, set(processes))
            self.assertEqual(len({x["tid"] for x in opens}), 2)
            for event in opens:
                self.assertAlmostEqual(event["ts"] / 1e6, time.time(), delta=100)

    def test_on_a_shared_file_system_each_host_appends_to_its_own_text(self):
        folder = self.run_twins(("trace.txt", "perf"), LD_PRELOAD=AS_NFS)
        hosts = {x.name: set(re.findall(r"\[(node\d+)\]", x.read_text())) for x in folder.iterdir()}
        self.assertEqual(
            hosts,
            {
                "trace.txt": {"node01"},
                "perf": {"node01"},
                "trace.node02.txt": {"node02"},
                "perf.node02": {"node02"},
            },
        )


if __name__ == "__main__":
    unittest.main()
