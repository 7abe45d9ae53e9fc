import subprocess
import sys
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts/rocm/check-main-loops"
NAMES = [f"mfma_gemmILi{size}EfLb{windows}E" for size in (128, 256) for windows in (0, 1)]
NAMES += ["flash_attention_mfmaILi64E", "flash_attention_mfmaILi128E"]
LOAD, READ, WAIT = "buffer_load_dwordx4 v[0:3]", "ds_read_b128 v[4:7]", "s_waitcnt vmcnt(0)"
MFMAS = ["v_mfma_f32_16x16x16_bf16"] * 16


def check(*loop, names=NAMES, scratch=0, registers=128):
    code = [*loop, f"s_cbranch_scc1 {0xFFFF - len(loop)}", "s_endpgm"]
    body = "".join(f"\t{text}  // {4 * index:012X}: BF800000\n" for index, text in enumerate(code))
    notes = f".private_segment_fixed_size: {scratch}\n.vgpr_count: {registers}\n"
    listing = "".join(f"0000000000000000 <{name}>:\n{body}.name: {name}\n{notes}" for name in names)
    result = subprocess.run(
        [sys.executable, SCRIPT, "gfx942"], input=listing, capture_output=True, text=True, check=False
    )
    return result.stderr if result.returncode else None


class CheckMainLoops(unittest.TestCase):
    def test_takes_a_loop_whose_loads_overlap_its_mfmas(self):
        self.assertIsNone(check(LOAD, READ, *MFMAS, WAIT))

    def test_leaves_out_what_a_step_may_skip(self):
        self.assertIsNone(check(LOAD, READ, *MFMAS, WAIT, "s_cbranch_vccz 99", *["v_add_f32"] * 99))

    def test_names_each_fault(self):
        self.assertIn("only 0.00 of a loop's MFMAs overlap", check(LOAD, WAIT, READ, *MFMAS))
        self.assertIn("MFMAs take 0.50 of a loop", check(LOAD, READ, *MFMAS, WAIT, *["v_add_f32"] * 60))
        self.assertIn("ds_read_b64", check(LOAD, "ds_read_b64 v[4:5]", *MFMAS, WAIT))
        self.assertIn("8 bytes of scratch", check(LOAD, READ, *MFMAS, WAIT, scratch=8))
        self.assertIn("too many registers for 4 waves", check(LOAD, READ, *MFMAS, WAIT, registers=129))
        self.assertIn("no loop", check(LOAD, WAIT))
        self.assertIn("no kernel matches", check(LOAD, READ, *MFMAS, WAIT, names=NAMES[1:]))
