import subprocess
import sys
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/rocm/check-barriers"
WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)"


def check(*instructions):
    lines = [f"\t{text}  // {4 * index:012X}: BF800000" for index, text in enumerate(instructions)]
    listing = "\n".join(["0000000000000000 <kernel>:", *lines]) if lines else ""
    return subprocess.run([sys.executable, SCRIPT], input=listing, capture_output=True, text=True, check=False)


class CheckBarriers(unittest.TestCase):
    def test_follows_a_write_round_the_back_edge(self):
        result = check(WAIT, "s_barrier", "ds_write_b32 v0, v1", "s_cbranch_scc1 65533", "s_endpgm")
        self.assertEqual(result.returncode, 1)
        self.assertIn("kernel: no wait before the barrier at 0x4", result.stdout)

    def test_takes_a_wait_inside_the_loop(self):
        result = check(WAIT, "s_barrier", "ds_write_b32 v0, v1", "s_cbranch_scc1 65532", "s_endpgm")
        self.assertEqual(result.returncode, 0)

    def test_sees_a_branch_past_the_wait(self):
        self.assertEqual(check("ds_write_b32 v0, v1", "s_cbranch_execz 1", WAIT, "s_barrier").returncode, 1)

    def test_fails_on_a_listing_with_no_kernels(self):
        self.assertEqual(check().returncode, 1)
