#!/usr/bin/python3
"""The judges must pass a good run and fail each kind of bad one."""

import struct
import unittest
from pathlib import Path

import decode
import stacks
import wire
from programs import BASIC, EXTENDED, Program, limits


class Output(unittest.TestCase):
    def check(self, program: Program, good: str, *changes: tuple[str, str]) -> None:
        """good passes, but not after any one change, nor with any one line missing."""
        judge = program.clients[0].judge
        self.assertEqual(judge(good), [])
        for old, new in [*changes, *((line, "") for line in good.splitlines())]:
            with self.subTest(old=old, new=new):
                self.assertNotEqual(judge(good.replace(old, new)), [])

    def test_dtest(self) -> None:
        self.check(
            BASIC["dtest"],
            "CLIENT: RDMA write buffer contains: server RDMA write data...\n"
            "CLIENT: RCV RDMA read buffer contains: server RDMA read data...\n"
            "7: Message PingPong: (100 x 4096)\n"
            "7: DAPL Test Complete. PASSED\n",
            ("server RDMA write", "client RDMA write"),
            ("7: DAPL", "7 Error freeing EP: DAT_INVALID_STATE\n7: DAPL"),
        )

    def test_dtestx(self) -> None:
        self.check(
            EXTENDED["dtestx"],
            "Client received immed_data=0x1111\n"
            "RDMA_WRITE_WITH_IMMEDIATE_DATA test - PASSED\n"
            "CMP_SWAP test - PASSED\nFETCH_ADD test - PASSED\nimmed/atomic test PASSED\n",
            ("0x1111", "0x11110000"),
        )

    def test_transaction(self) -> None:
        self.check(
            BASIC["dapltest-read"],
            "Total RDMA Read  :       0.81 MB\nEnd of Work -- Client Exiting\n",
            ("0.81", "0.00"),
            ("End of", "Test[b0df]: bad disconnect event\nEnd of"),
        )

    def test_functional(self) -> None:
        self.check(
            EXTENDED["dapltest-f-connmgt"],
            "case: 0\nResult: PASS\ncase: 1\nResult: PASS\n",
            ("case: 1\n", "case: 1\nError = 196608, DAT_INSUFFICIENT_RESOURCES\n"),
            ("0\nResult: PASS", "0\nResult: UNSUPP"),
        )

    def test_limits(self) -> None:
        kinds = ("PZ", "CNO", "EVD", "EP", "RSP", "PSP", "LMR")
        self.check(
            limits(largest_lmr=1 << 30),
            "LimitTest: IAs opened: 1000\n"
            + "".join(f"LimitTest: {kind}s created: 1000\n" for kind in kinds)
            + "recv buffers posted per EP: 16\nLMR of 0x40000000 bytes OK\n",
            ("RSPs created: 1000", "RSPs created: 243"),
            ("LMR of 0x40000000", "Largest LMR was 0x20000000"),
            ("recv buffers", "dat_pz_free fails: DAT_INVALID_STATE\nrecv buffers"),
        )


class Libraries(unittest.TestCase):
    OURS = Path("/build/libdat2.so.2")
    DEBIANS = stacks.DEBIAN_LIBS / stacks.REGISTRY
    OFA = stacks.DEBIAN_LIBS / stacks.OFA_PROVIDER

    def passes(self, stack: stacks.Stack, *loaded: Path) -> bool:
        log = "".join(f"   7:\tcalling init: {path}\n" for path in loaded)
        return not stack.check_loaded(stacks.Build(self.OURS, Path("/build/libdapple.so.2")), log)

    def test_registry(self) -> None:
        self.assertTrue(self.passes(stacks.SHM, self.OURS))
        self.assertFalse(self.passes(stacks.SHM, self.DEBIANS))
        self.assertFalse(self.passes(stacks.SHM))
        self.assertTrue(self.passes(stacks.OFA, self.DEBIANS, self.OFA))
        self.assertFalse(self.passes(stacks.OFA, self.OURS, self.OFA))

    def test_provider(self) -> None:
        self.assertFalse(self.passes(stacks.OLD_OFA_LINE, self.OURS, self.OFA))
        self.assertFalse(self.passes(stacks.THIRD_PARTY, self.OURS))
        self.assertTrue(self.passes(stacks.THIRD_PARTY, self.OURS, Path(stacks.RENAMED_PROVIDER)))


class Wire(unittest.TestCase):
    def passes(self, key: int, *on_wire: str) -> bool:
        ethernet = bytes(12) + b"\x08\x00"
        ip = b"\x45" + bytes(8) + b"\x11" + bytes(10)
        roce = struct.pack("!2xH4xB11xQ", wire.ROCE_PORT, wire.WRITE_OPCODES[0], 0x7000)
        frames = [ethernet + ip + roce + bytes.fromhex(x) for x in on_wire]
        return not wire.judge(f"Send RMR msg to remote: r_key_ctx={key:#x},va=0x7000,", frames)

    def test_big_endian_passes(self) -> None:
        self.assertTrue(self.passes(0x27F, "0000027f", "0000027f"))

    def test_swapped_key_fails(self) -> None:
        self.assertFalse(self.passes(0x7F020000, "0000027f"))
        self.assertFalse(self.passes(0x27F, "0000027f", "7f020000"))

    def test_no_evidence_fails(self) -> None:
        self.assertFalse(self.passes(0x27F))
        self.assertFalse(self.passes(0x00010100, "00010100"))


class Decoding(unittest.TestCase):
    PRINTED = "Send RMR msg to remote: r_key_ctx=0x27f,va=0x7000,"
    GOOD = "\n".join(
        [*decode.LANDMARKS, "Steering Tag: 0x0000027f", "Tagged offset: 0x0000000000007000"]
    )

    def test_good_passes(self) -> None:
        self.assertEqual(decode.judge(self.PRINTED, self.GOOD), [])

    def test_each_fault_fails(self) -> None:
        bad = [self.GOOD.replace(line, "") for line in self.GOOD.splitlines()]
        bad += [self.GOOD.replace("0000027f", "7f020000"), self.GOOD + "\n[Malformed Packet]"]
        for decoding in bad:
            self.assertNotEqual(decode.judge(self.PRINTED, decoding), [], decoding)


if __name__ == "__main__":
    unittest.main()
