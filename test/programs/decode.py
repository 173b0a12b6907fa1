"""Has tshark decode a captured run as iWARP, and judges what it shows."""

import re
import struct
import subprocess

import wire

# These would try to read a program's messages as their own.
UPPER_PROTOCOLS = ("rpcordma", "smb_direct", "iser", "nvme-rdma")
# Each must be in the decoding.
LANDMARKS = (
    "Request frame header",
    "Reply frame header",
    "(Good CRC32)",
    "OpCode: Write",
    "OpCode: Read Request",
    "OpCode: Read Response",
    "OpCode: Send",
)
BLEMISHES = ("Malformed", "Bad CRC32", "Bad length", "OpCode: Unknown", "OpCode: Terminate")


def tshark(frames: list[bytes]) -> str:
    pcap = [struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 1)]
    pcap += [struct.pack("=IIII", 0, n, len(x), len(x)) + x for n, x in enumerate(frames)]
    # A port that happens to be registered to another protocol must not decide.
    command = ["tshark", "-n", "-V", "-r", "-", "-o", "tcp.try_heuristic_first:TRUE"]
    command += ["-o", "tcp.reassemble_out_of_order:TRUE"]
    command += [f"--disable-protocol={name}" for name in UPPER_PROTOCOLS]
    result = subprocess.run(command, input=b"".join(pcap), capture_output=True, check=True)
    return result.stdout.decode(errors="replace")


def judge(dtest_output: str, decoding: str) -> list[str]:
    faults = [f"tshark did not show: {x}" for x in LANDMARKS if x not in decoding]
    faults += [f"tshark showed: {x}" for x in BLEMISHES if x in decoding]
    tagged = re.findall(r"Steering Tag: 0x(\w+)\n.*Tagged offset: 0x(\w+)", decoding)
    targets = [(int(offset, 16), bytes.fromhex(tag)) for tag, offset in tagged]
    return faults + wire.judge_keys(dtest_output, targets)
