#!/usr/bin/python3 -B
"""Which addresses and ports an IA takes, and that peers reach them."""

import unittest

from hosts import RANK_DAT1, Cluster

MEBIBYTE = 1 << 20


class Interfaces(Cluster):
    def test_a_listener_takes_every_interface_and_gives_out_the_default_routes(self):
        one, two = self.cluster()
        for ia in ("dapple", "dapple-tcp"):
            server, client = two.rank(ia), one.rank(ia)
            qualifier = server.listen()
            self.assertEqual(server.address, "192.168.50.2")
            before = one.bytes_sent("ib0")
            self.assertTrue(client.reaches("10.9.0.2", qualifier))
            self.assertGreater(one.bytes_sent("ib0") - before, MEBIBYTE)
            self.assertTrue(client.reaches("192.168.50.2", qualifier))
            self.assertEqual(client.lines() + server.lines(), [])

    def test_an_address_that_comes_later_is_listened_on_too(self):
        one, two = self.cluster()
        qualifier = two.rank().listen()
        two.run("ip address add 10.9.0.77/24 dev ibp1s0; ip address add fd09::2/64 dev ibp1s0 nodad")
        one.run("ip address add fd09::1/64 dev ib0 nodad")
        for address in ("10.9.0.77", "fd09::2"):
            self.assertTrue(one.rank().reaches(address, qualifier), address)

    def test_another_service_on_one_address_leaves_the_rest(self):
        one, two = self.cluster()
        two.serve(("172.17.0.1", 5000), b"")
        self.assertEqual(two.rank().listen(5000), 5000)
        for address in ("10.9.0.2", "192.168.50.2"):
            self.assertTrue(one.rank().reaches(address, 5000), address)
        self.assertEqual(two.rank("dapple-tcp").listen(5000), "DAT_CONN_QUAL_IN_USE")

    def test_one_setting_picks_the_cluster_network_whatever_its_names(self):
        one, two = self.cluster()
        for setting in ("10.9.0.0/24", "ib*,eth1", "eth1,ib0,ibp1s0,en*", "^docker0,en*", "*,^lo,docker0,en*"):
            with self.subTest(setting):
                server, client = (x.rank(DAPPLE_TCP_INTERFACE=setting) for x in (two, one))
                self.assertEqual((client.address, server.address), ("10.9.0.1", "10.9.0.2"))
                before = one.bytes_sent("ib0"), one.bytes_sent("eno1")
                self.assertTrue(client.reaches(server.address_in_hex, server.listen()))
                self.assertGreater(one.bytes_sent("ib0") - before[0], MEBIBYTE)
                self.assertLess(one.bytes_sent("eno1") - before[1], 2000)

    def test_the_setting_narrows_the_listener(self):
        _, two = self.cluster()
        for setting, address, hosts in (
            ("", "192.168.50.2", ["0.0.0.0", "[::]"]),
            ("10.9.0.0/24", "10.9.0.2", ["10.9.0.2", "127.0.0.1"]),
            ("^docker0", "192.168.50.2", ["10.9.0.2", "127.0.0.1", "192.168.50.2"]),
            ("ib*,en*", "10.9.0.2", ["10.9.0.2", "127.0.0.1", "192.168.50.2"]),
        ):
            server = two.rank(DAPPLE_TCP_INTERFACE=setting)
            server.listen(5000)
            self.assertEqual((server.address, two.listening()), (address, [f"{x}:5000" for x in hosts]))
            server.kill()

    def test_a_bad_setting_fails_the_open_and_lists_the_networks(self):
        one, _ = self.cluster()
        for setting, fault in (("10.8.0.0/24,mlx*", "no interface"), ("10.9.0.0/40", "not a subnet")):
            rank = one.rank(DAPPLE_TCP_INTERFACE=setting)
            self.assertEqual(rank.address, "DAT_INVALID_ADDRESS")
            self.assert_says(rank, setting, fault, '"ib0" (10.9.0.0/24)')


class OnlyIpv6(Cluster):
    def test_the_ia_takes_the_default_routes_address_and_peers_reach_it(self):
        one, two = self.hosts((("eth0", "eth0"), "fd01::1:2:3:{}/64"), (("eth1", "eth1"), "fd02::1:2:3:{}/64"))
        self.assertEqual(two.rank().address[:2], "fd")
        for network in ("fd01", "fd02"):
            two.run(f"ip -6 route replace default via {network}::ffff")
            server = two.rank()
            self.assertEqual(server.address, f"{network}::1:2:3:2")
            self.assertTrue(one.rank().reaches(server.address_in_hex, server.listen()))

    def test_a_program_that_copies_16_bytes_works_within_a_host(self):
        one, two = self.hosts((("eth0", "eth0"), "fd01::a:b:c:{}/64"))
        for ia in ("dapple", "dapple-tcp"):
            server = two.rank(ia)
            short, qualifier = server.address_in_hex[:32], server.listen()
            self.assertTrue(two.rank(ia).reaches(short, qualifier))
        client = one.rank()
        self.assertEqual(client.connect(short, qualifier, 100), "TIMED_OUT")
        self.assert_says(client, "only the first 16 bytes", "IPv4")

    def test_and_between_hosts_whose_addresses_were_given_out_by_hand(self):
        one, two = self.hosts((("eth0", "eth0"), "fd01::1:{}/64"))
        server = two.rank()
        self.assertTrue(one.rank().reaches(server.address_in_hex[:32], server.listen()))

    def test_a_dat1_program_keeps_ipv4(self):
        one, _ = self.hosts((("eth0", "eth0"), "fd01::{}/64"))
        for ia in ("dapple", "dapple-tcp"):
            server = one.rank(ia, RANK_DAT1)
            self.assertEqual(server.address, "127.0.0.1")
            self.assertTrue(one.rank(ia, RANK_DAT1).reaches(server.address_in_hex[:32], server.listen()))


class Ports(Cluster):
    RANGE = {"DAPPLE_TCP_PORTS": "50000-50003"}

    def test_a_job_keeps_within_a_firewalls_range(self):
        one, two = self.cluster()
        two.open_only("50000-50003")
        for qualifier in (0, 7, 50001, 45248, 1 << 40):
            server, client = two.rank(**self.RANGE), one.rank(**self.RANGE)
            taken = server.listen(qualifier)
            self.assertIn(taken, [qualifier] if qualifier else range(50000, 50004))
            self.assertTrue(client.reaches("10.9.0.2", taken), qualifier)
            self.assertEqual(client.ask("resolve", "10.9.0.2", taken, 10_000, 1), "UD_ESTABLISHED")
            server.kill()
        self.assertEqual(one.rank().connect("10.9.0.2", two.rank().listen(), 100), "TIMED_OUT")

    def test_a_collision_is_in_use_and_a_full_range_says_so(self):
        one, _ = self.cluster()
        rank = one.rank(**self.RANGE)
        self.assertEqual(rank.listen(5001), 5001)
        for twin in (50001, 5005):
            self.assertEqual(one.rank(**self.RANGE).listen(twin), "DAT_CONN_QUAL_IN_USE")
        self.assertEqual(sorted(rank.listen() for _ in range(3)), [50000, 50002, 50003])
        self.assertEqual(rank.listen(), "DAT_CONN_QUAL_UNAVAILABLE")
        self.assert_says(rank, "50000 to 50003 is in use", "DAPPLE_TCP_PORTS")

    def test_a_bad_range_fails_the_open(self):
        rank = self.hosts()[0].rank(DAPPLE_TCP_PORTS="50000..50010")
        self.assertEqual(rank.address, "DAT_INVALID_PARAMETER")
        self.assert_says(rank, '"50000..50010", not a range')

    def test_a_small_qualifier_has_its_own_port_or_else_its_alias(self):
        one, two = self.cluster()
        for ia in ("dapple", "dapple-tcp"):
            for user, qualifier, port in ((0, 1, 1), (9, 1, 64513), (9, 1023, 65535), (9, 1024, 1024)):
                server = two.rank(ia, user=user)
                self.assertEqual(server.listen(qualifier), qualifier)
                self.assertEqual(two.listening(), [f"0.0.0.0:{port}", f"[::]:{port}"])
                self.assertEqual(two.rank(ia, user=user).listen(qualifier), "DAT_CONN_QUAL_IN_USE")
                for host in (one, two):
                    client = host.rank("dapple-tcp")
                    self.assertTrue(client.reaches("10.9.0.2", qualifier))
                    self.assertEqual(client.lines(), [])
                    client.kill()
                server.kill()

    def test_a_higher_port_that_the_hosts_keep_for_root_has_an_alias_too(self):
        one, two = self.cluster()
        for host in (one, two):
            host.run("echo 4096 >/proc/sys/net/ipv4/ip_unprivileged_port_start")
        for user, qualifier, port in ((0, 2050, 2050), (9, 2050, 64514), (9, 4096, 4096)):
            server = two.rank(user=user)
            self.assertEqual(server.listen(qualifier), qualifier)
            self.assertEqual(two.listening(), [f"0.0.0.0:{port}", f"[::]:{port}"])
            self.assertTrue(one.rank().reaches("10.9.0.2", qualifier))
            server.kill()

    def test_the_alias_is_reached_past_another_service_or_a_firewall(self):
        one, two = self.cluster()
        two.serve(("", 22), b"SSH-2.0-OpenSSH\r\n")
        two.serve(("", 111), b"")
        server = two.rank()
        for qualifier in (22, 111):
            self.assertTrue(one.rank().reaches("10.9.0.2", server.listen(qualifier)), qualifier)
        two.open_only("1024-65534")
        self.assertTrue(one.rank().reaches("10.9.0.2", server.listen(5)))

    def test_a_listener_on_the_port_itself_gets_the_request_though_the_alias_has_one(self):
        one, two = self.cluster()
        own, other = two.rank(user=0), two.rank()
        self.assertEqual((own.listen(500), other.listen(65012)), (500, 65012))
        own.ask("answer", "ignore")
        self.assertEqual(one.rank().connect("10.9.0.2", 500, 500), "TIMED_OUT")


if __name__ == "__main__":
    unittest.main()
