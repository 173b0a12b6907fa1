"""Captures packets, and finds the remote keys in those of RoCE."""

import re
import socket
import struct
import subprocess
from contextlib import contextmanager
from typing import Iterable, Iterator, NamedTuple


class End(NamedTuple):
    device: str
    link: str
    address: str
    mac: str


# Packets within one rxe device never reach a link, so it takes two on a veth pair.
SERVER = End("rxe1", "wire1", "10.78.0.1", "02:00:00:00:00:01")
CLIENT = End("rxe2", "wire2", "10.78.0.2", "02:00:00:00:00:02")

ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
ROCE_PORT = 4791
# RC opcodes whose header holds an address and a key: WRITE first, only, and only with immediate.
WRITE_OPCODES = (0x06, 0x0A, 0x0B)


def connect_devices() -> None:
    """Changes the routing for good, so it is for the guest alone."""
    script = [
        f"ip link add {SERVER.link} address {SERVER.mac} type veth"
        f" peer name {CLIENT.link} address {CLIENT.mac}",
        # Both addresses are local. The rules below must win, or the traffic takes loopback.
        "ip rule add pref 100 lookup local",
        "ip rule del pref 0",
    ]
    for table, (end, peer) in enumerate([(SERVER, CLIENT), (CLIENT, SERVER)], start=10):
        script += [
            f"echo 1 >/proc/sys/net/ipv4/conf/{end.link}/accept_local",
            f"ip address add {end.address}/24 dev {end.link}",
            f"ip link set {end.link} up",
            f"ip neighbour add {peer.address} lladdr {peer.mac} dev {end.link}",
            f"ip route add {peer.address} dev {end.link} table {table}",
            f"ip rule add pref {table} iif lo from {end.address} to {peer.address} lookup {table}",
            f"rdma link add {end.device} type rxe netdev {end.link}",
        ]
    subprocess.run(["sh", "-ec", "\n".join(script)], check=True)


@contextmanager
def capture(link: str, bytes_each: int) -> Iterator[list[bytes]]:
    """Yields a list that holds the frames of both directions once the block has ended."""
    frames: list[bytes] = []
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL)) as tap:
        try:
            tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
        except PermissionError:  # root of a user namespace only
            tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 20)
        tap.bind((link, ETH_P_ALL))
        tap.setblocking(False)
        yield frames
        try:
            while True:
                frames.append(tap.recv(bytes_each))
        except BlockingIOError:
            pass


def writes(frames: list[bytes]) -> Iterator[tuple[int, bytes]]:
    """The target address and the key's bytes of each RDMA write."""
    for frame in frames:
        ip = frame[14:]
        if frame[12:14] != b"\x08\x00" or ip[9] != socket.IPPROTO_UDP:
            continue
        udp = ip[(ip[0] & 0xF) * 4 :]
        if len(udp) < 32:
            continue
        port, opcode, address, key = struct.unpack_from("!2xH4xB11xQ4s", udp)
        if port == ROCE_PORT and opcode in WRITE_OPCODES:
            yield address, key


def judge(dtest_output: str, frames: list[bytes]) -> list[str]:
    return judge_keys(dtest_output, writes(frames))


def judge_keys(dtest_output: str, targets: Iterable[tuple[int, bytes]]) -> list[str]:
    """dtest prints the key that dat_lmr_create gave it; its peer then writes to that region."""
    printed = re.search(r"Send RMR msg to remote: r_key_ctx=(0x\w+),va=(0x\w+)", dtest_output)
    if not printed:
        return ["printed no key"]
    key, address = (int(number, 16) for number in printed.groups())
    wanted = key.to_bytes(4, "big")
    if wanted == wanted[::-1]:
        return [f"the key {key:#010x} reads the same in both byte orders, and proves nothing"]
    seen = {on_wire.hex() for target, on_wire in targets if target == address}
    if seen != {wanted.hex()}:
        return [f"dat_lmr_create gave the key {wanted.hex()}; the writes carried {sorted(seen)}"]
    return []
