#!/usr/bin/python3 -B
"""A connection that fails says why, in one line."""

import struct
import unittest

from hosts import USER, Cluster


class Refusals(Cluster):
    def setUp(self):
        self.one, self.two = self.cluster()

    def check(self, rank, target, event, *parts, milliseconds=10_000):
        self.assertEqual(rank.connect(*target, milliseconds), event)
        self.assert_says(rank, "dapple: [node01] cannot connect to ", *parts)

    def test_nobody_listens(self):
        self.check(
            self.one.rank(),
            ("10.9.0.2", 5000),
            "NON_PEER_REJECTED",
            "10.9.0.2 port 5000 over TCP: nothing listens there",
            "dapple doctor 10.9.0.2",
        )
        self.check(
            self.one.rank(DAPPLE_TCP_PORTS="50000-50009"),
            ("10.9.0.2", 1 << 20),
            "NON_PEER_REJECTED",
            "port 50008 (qualifier 1048576)",
        )
        self.check(
            self.one.rank("dapple-shm"),
            ("127.0.0.1", 5000),
            "NON_PEER_REJECTED",
            "127.0.0.1 port 5000 over shared memory: nothing listens there",
        )

    def test_no_route(self):
        self.one.run("ip route del default")
        self.check(
            self.one.rank(),
            ("10.8.0.2", 5000),
            "UNREACHABLE",
            "10.8.0.2 port 5000 over TCP: there is no route",
            "DAPPLE_TCP_INTERFACE",
        )

    def test_a_time_out_tells_a_silent_host_from_a_slow_program(self):
        server = self.two.rank()
        server.ask("answer", "ignore")
        target = ("10.9.0.2", server.listen())
        slow = "timed out before the peer's program answered"
        self.check(self.one.rank(), target, "TIMED_OUT", slow, milliseconds=500)
        self.two.open_only("22")
        silent = ("timed out with no answer from that host", "DAPPLE_TCP_PORTS")
        self.check(self.one.rank(), target, "TIMED_OUT", *silent, milliseconds=200)

    def test_another_transport(self):
        for qualifier, (ours, theirs, name) in enumerate(
            (("dapple-shm", "dapple-tcp", "TCP"), ("dapple-tcp", "dapple-shm", "shared memory")), 5000
        ):
            target = ("127.0.0.1", self.one.rank(theirs).listen(qualifier))
            self.check(self.one.rank(ours), target, "NON_PEER_REJECTED", f"another transport, {name}")
        target = ("10.9.0.2", self.two.rank("dapple-shm").listen())
        self.check(self.one.rank(), target, "NON_PEER_REJECTED", "another transport", "dapple-tcp")
        self.check(self.one.rank("dapple-shm"), target, "UNREACHABLE", "reaches only this host")

    def test_another_connection_manager(self):
        self.two.serve(("", 5000), struct.pack("!HH", 9, 4) + bytes(144))
        self.check(self.one.rank(), ("10.9.0.2", 5000), "NON_PEER_REJECTED", "another protocol")
        by_lid = struct.pack("=H", 10) + struct.pack("!HI16s4x", 7, 0x11, b"\xfe\x80")
        self.check(self.one.rank(), (by_lid.hex(), 5000), "UNREACHABLE", "LID 7", "libdaploucm")

    def test_another_user(self):
        target = ("127.0.0.1", self.one.rank("dapple-shm", user=4242).listen())
        for ia in ("dapple-shm", "dapple"):
            self.check(self.one.rank(ia), target, "NON_PEER_REJECTED", "another user, 4242")

    def test_another_version(self):
        self.one.serve(f"\0dapple-shm/{USER}/5000", struct.pack("=IBB", 2, 3, 8))
        for ia in ("dapple-shm", "dapple"):
            rank = self.one.rank(ia)
            self.check(rank, ("127.0.0.1", 5000), "NON_PEER_REJECTED", "another version", "layout 2")
        self.two.serve(("", 5000), b"MPA ID Rep Frame\0\3\0\0")
        self.check(self.one.rank(), ("10.9.0.2", 5000), "NON_PEER_REJECTED", "another version")

    def test_a_release_with_no_datagrams(self):
        self.two.serve(("", 5000), None)
        rank = self.one.rank()
        self.assertEqual(rank.ask("resolve", "10.9.0.2", 5000, 10_000, 1), "UD_ERROR")
        self.assert_says(rank, "10.9.0.2 port 5000 over TCP", "older version")

    def test_repeats_are_counted(self):
        for end in ("close", "exit"):
            rank = self.one.rank()
            for qualifier in range(5000, 5005):
                rank.connect("10.9.0.2", qualifier, milliseconds=20, count=50)
            rank.ask("close") if end == "close" else rank.exit()
            lines = rank.lines()
            self.assertEqual(sum("cannot connect" in x for x in lines), 3, lines)
            counts = [x.split()[2] for x in lines if "repeats are counted" in x]
            self.assertEqual((counts, len(lines)), (["100", "250"], 5), lines)


class Ends(Cluster):
    def pairs(self, **settings):
        """A client that is connected to a server, on each transport."""
        self.one, self.two = self.cluster()
        for host, transport in ((self.two, "TCP"), (self.one, "shared memory")):
            server, client = host.rank(**settings), self.one.rank(**settings)
            self.qualifier = server.listen()
            self.assertEqual(client.connect(server.address, self.qualifier), "ESTABLISHED")
            self.assertEqual(server.ask("event"), "ESTABLISHED")
            yield client, server, f"{server.address} port {self.qualifier} over {transport} broke"

    def test_a_refused_key(self):
        for client, server, where in self.pairs():
            self.assertEqual(client.ask("write", 0x100), "failed")
            self.assertEqual((client.ask("event"), server.ask("event")), ("BROKEN", "BROKEN"))
            self.assert_says(client, "[node01]", where, "the peer refused the key", "PZ")
            self.assert_says(server, f"the connection with {client.address} port")

    def test_a_message_that_is_too_long(self):
        for client, server, where in self.pairs():
            client.ask("send", 65)
            self.assertEqual((client.ask("event"), server.ask("event")), ("BROKEN", "BROKEN"))
            self.assert_says(client, where, "receives are long enough")
            self.assert_says(server, "longer than the receive")

    def test_a_peer_that_is_killed_while_a_send_waits(self):
        for client, server, where in self.pairs():
            server.stop()
            for _ in range(2):
                client.ask("send", 8)
            server.kill()
            self.assertEqual(client.ask("event"), "BROKEN")
            self.assert_says(client, where, "process ended without disconnecting")

    def test_a_host_that_vanishes(self):
        client, _, where = next(self.pairs(DAPPLE_TCP_TIMEOUT="3"))
        self.two.run("ip address flush dev enp3s0")
        self.assertEqual(client.ask("event"), "BROKEN")
        self.assert_says(client, where, "stopped answering", "DAPPLE_TCP_TIMEOUT")

    def test_an_orderly_end_or_a_reject_prints_nothing(self):
        for client, server, _ in self.pairs():
            for flags in (0, 1):
                client.ask("disconnect", flags)
                self.assertEqual({client.ask("event"), server.ask("event")}, {"DISCONNECTED"})
                self.assertEqual(client.connect(server.address, self.qualifier), "ESTABLISHED")
                server.ask("event")
            server.ask("answer", "reject")
            self.assertEqual(client.connect(server.address, self.qualifier), "PEER_REJECTED")
            self.assertEqual(server.exit(), 0)  # with no disconnect, as Open MPI ends
            self.assertIn(client.ask("event"), ("DISCONNECTED", "BROKEN"))
            self.assertEqual(client.lines() + server.lines(), [])

    def test_on_shared_memory_an_idle_peer_that_is_killed_is_told_from_one_that_exits(self):
        *_, (client, server, where) = self.pairs()
        server.kill()
        self.assertEqual(client.ask("event"), "BROKEN")
        self.assert_says(client, where, "it may have crashed")


if __name__ == "__main__":
    unittest.main()
