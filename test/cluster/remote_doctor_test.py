#!/usr/bin/python3 -B
"""`dapple doctor HOST` against `dapple bench serve`, and that what it says to set works."""

import re
import unittest

from hosts import DAPPLE, Cluster


class Doctor(Cluster):
    def setUp(self):
        self.one, self.two = self.cluster()

    def examine(self, status, host="10.9.0.2", there=None, **settings):
        server = self.two.start(DAPPLE, "bench", "serve", **(settings | (there or {})))
        self.assertIn("Waiting for a client", server.hear())
        doctor = self.one.start(DAPPLE, "doctor", host, **settings)
        report = doctor.child.stdout.read()
        self.assertEqual(doctor.exit(), status, report)
        self.assertEqual(server.exit(), 0)
        return report

    def follow(self, report):
        (remedy,) = re.findall(r"^FAILED +a program's connection to node02: .*\. Set (.*)", report, re.M)
        settings = dict(re.findall(r"(DAPPLE_\w+)=(\S+)", remedy))
        self.examine(0, **settings)
        return settings

    def test_it_tries_each_address_and_says_how_to_choose_it(self):
        report = self.examine(0)
        for line in (
            "ok +TCP to 10.9.0.2 on ibp1s0: .* set DAPPLE_TCP_INTERFACE=10.9.0.0/24 on every host",
            "ok +TCP to 192.168.50.2 on enp3s0: .* set DAPPLE_TCP_INTERFACE=192.168.50.0/24 ",
            "skipped +TCP to 172.17.0.1 on docker0: this host has that address too",
            "skipped +verbs: neither host",
            "ok +a program's connection to node02: .* at 192.168.50.2",
        ):
            self.assertRegex(report, line)

    def test_the_address_that_the_ia_gives_out_cannot_be_reached(self):
        self.one.run("ip address flush dev eno1")
        report = self.examine(1)
        self.assertRegex(report, "warning +TCP to 192.168.50.2 on enp3s0: .*no route")
        self.assertEqual(self.follow(report), {"DAPPLE_TCP_INTERFACE": "10.9.0.0/24"})

    def test_the_other_host_is_on_another_transport(self):
        report = self.examine(1, there={"DAPPLE_ADAPTER": "dapple-shm"})
        self.assertEqual(self.follow(report)["DAPPLE_ADAPTER"], "dapple-tcp")

    def test_a_firewall(self):
        self.two.run("ip address flush dev enp3s0")
        self.two.open_only("18500-18599")
        self.assertRegex(self.examine(1), "FAILED .*firewall.* Set DAPPLE_TCP_PORTS=")
        self.examine(0, DAPPLE_TCP_PORTS="18530-18539")

    def test_hosts_with_different_ranges(self):
        report = self.examine(1, there={"DAPPLE_TCP_PORTS": "18520-18529"})
        self.assertRegex(report, 'FAILED +DAPPLE_TCP_PORTS: it is "" here and "18520-18529" there')

    def test_nothing_serves_there(self):
        self.two.serve(("", 18000), None)
        for port, cause in ((18520, "Connection refused"), (18000, "not this version")):
            doctor = self.one.start(DAPPLE, "doctor", "10.9.0.2", f"--port={port}")
            self.assertRegex(doctor.child.stdout.read(), f"FAILED +dapple bench serve: .*{cause}.*Start it")
            self.assertEqual(doctor.exit(), 1)


if __name__ == "__main__":
    unittest.main()
