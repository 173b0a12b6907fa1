"""Hosts that are namespaces, and the processes of a job on them."""

import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RANK = str(Path("test/cluster/rank").absolute())
RANK_DAT1 = str(Path("test/cluster/rank_dat1").absolute())
DAPPLE = str(Path("tool/dapple").absolute())
USER = 65531
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}


def may_make_hosts():
    """Only the real root can also become another user."""
    command = ["unshare", "--net", "--uts", "setpriv", f"--reuid={USER}", "true"]
    return subprocess.run(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL).returncode == 0


class Process:
    """It ends when its input does, and so with the test."""

    def __init__(self, case, command, settings):
        self._errors = tempfile.TemporaryFile()
        self.child = subprocess.Popen(
            command,
            env=ENVIRONMENT | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )
        case.addCleanup(self._release)

    def hear(self):
        return self.child.stdout.readline().strip()

    def ask(self, *words):
        print(*words, file=self.child.stdin, flush=True)
        return self.hear()

    def lines(self):
        """What it has written on stderr."""
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode().splitlines()

    def exit(self):
        self.child.stdin.close()
        return self.child.wait(20)

    def stop(self):
        self.child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.child.pid, os.WSTOPPED)

    def kill(self):
        self.child.send_signal(signal.SIGKILL)
        self.child.wait()

    def _release(self):
        self.kill()
        for file in (self.child.stdin, self.child.stdout, self._errors):
            file.close()


class Rank(Process):
    def open(self, ia):
        self.address, _, self.address_in_hex = self.ask("open", ia).partition(" ")
        return self

    def listen(self, qualifier=0):
        answer = self.ask("listen", qualifier)
        return int(answer) if answer.isdigit() else answer

    def connect(self, address, qualifier, milliseconds=10_000, count=1):
        return self.ask("connect", address, qualifier, milliseconds, count)

    def reaches(self, address, qualifier):
        """It connects and writes 1 MiB."""
        return self.connect(address, qualifier) == "ESTABLISHED" and self.ask("write", 0) == "done"


class Host:
    def __init__(self, case, name):
        self._case = case
        self.name = name
        script = f"echo {name} >/proc/sys/kernel/hostname; ip link set lo up; echo; exec cat"
        self._keeper = Process(case, ["unshare", "--net", "--uts", "sh", "-ec", script], {})
        self._keeper.hear()
        self.pid = self._keeper.child.pid

    def command(self, *words):
        return ["nsenter", f"--target={self.pid}", "--net", "--uts", *words]

    def run(self, script):
        return subprocess.check_output(self.command("sh", "-ec", script), env=ENVIRONMENT, text=True)

    def start(self, *words, **settings):
        return Process(self._case, self.command(*words), settings)

    def rank(self, ia="dapple", program=RANK, user=USER, within=(), **settings):
        return Rank(self._case, self.command(*within, program, str(user)), settings).open(ia)

    def serve(self, address, answer):
        """Some other service, which sends `answer` to each caller and keeps the connection."""
        family = "AF_UNIX, socket.SOCK_SEQPACKET" if isinstance(address, str) else "AF_INET"
        code = f"""
import os, socket, sys, threading
if {isinstance(address, str)}: os.setuid({USER})
server = socket.socket(socket.{family})
server.bind({address!r})
server.listen()
def answer(calls=[]):
    while True:
        calls.append(server.accept()[0])
        calls[-1].recv(4096)
        calls[-1].close() if {answer!r} is None else calls[-1].send({answer!r})
threading.Thread(target=answer, daemon=True).start()
print(flush=True)
sys.stdin.read()"""
        self.start(sys.executable, "-c", code).hear()

    def listening(self):
        return sorted(line.split()[3] for line in self.run("ss -Hltn").splitlines())

    def bytes_sent(self, interface):
        table = Path(f"/proc/{self.pid}/net/dev").read_text().splitlines()
        return next(int(x.split()[9]) for x in table if x.split()[0] == f"{interface}:")

    def open_only(self, ports):
        """A firewall: a call to any other TCP port gets no answer."""
        self.run(
            "ip rule add pref 20 ipproto tcp blackhole; "
            f"ip rule add pref 10 ipproto tcp sport {ports} lookup main"
        )


class Cluster(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if not may_make_hosts():
            print("SKIP hosts in namespaces: only root can make them")
            raise unittest.SkipTest

    def hosts(self, *networks):
        """Each network is two interfaces' names and a pattern for their addresses."""
        one, two = Host(self, "node01"), Host(self, "node02")
        for names, address in networks:
            one.run(f"ip link add {names[0]} type veth peer name {names[1]} netns {two.pid}")
            for number, (host, name) in enumerate(zip((one, two), names), 1):
                flags = "nodad" if ":" in address else ""
                host.run(
                    f"echo 0 >/proc/sys/net/ipv6/conf/{name}/accept_dad; ip link set {name} up; "
                    f"ip address add {address.format(number)} dev {name} {flags}"
                )
        return one, two

    def cluster(self):
        """A management network with the default route, a cluster network, and Docker's bridge."""
        hosts = self.hosts(
            (("eno1", "enp3s0"), "192.168.50.{}/24"), (("ib0", "ibp1s0"), "10.9.0.{}/24")
        )
        for host in hosts:
            host.run(
                "ip route add default via 192.168.50.254; ip link add docker0 up type bridge; "
                "ip address add 172.17.0.1/16 dev docker0"
            )
        return hosts

    def assert_says(self, process, *parts):
        """It has printed one line, which has each of these."""
        lines = process.lines()
        self.assertEqual(len(lines), 1, lines)
        for part in parts:
            self.assertIn(part, lines[0])
