import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
CONTEXT = {"gantry_results_version": "1", "card": "A card", "driver": "1.2", "peers": "none", "commit": "abc"}
ROW = {"name": "dot/f32/8/manual_time", "real_time": 1.5, "time_unit": "ms", "GB/s": 3021.6, "vs_peer": 0.9876}


def report(*arguments):
    command = [sys.executable, ROOT / "scripts/report", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Report(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "run.json"

    def save(self, rows, context=CONTEXT, encoding="utf-8"):
        text = json.dumps({"context": context, "benchmarks": rows}, indent=1)
        self.path.write_text(text, encoding=encoding, newline="\r\n")
        return self.path

    def test_prints_a_line_a_row_in_any_encoding(self):
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            output = report(self.save([ROW], encoding=encoding)).stdout
            self.assertIn("| dot/f32/8 | 1,500.00 | 3,022 GB/s | 0.988 |  |  |\n", output)

    def test_shows_a_failed_row_and_keeps_text_as_text(self):
        failed = {"name": "x", "error_occurred": True, "error_message": "a | <b>\n*c*"}
        self.assertIn(r"| a \| \<b> \*c\* |", report(self.save([failed])).stdout)

    def test_names_what_is_wrong_and_leaves_the_page_alone(self):
        page = self.folder / "page.md"
        page.write_text("<!-- run -->\nold\n<!-- end -->\n")
        for rows, context, complaint in [
            ([ROW], {**CONTEXT, "gantry_results_version": "2"}, "version is 2"),
            ([ROW], {}, "not a run of gantry-bench"),
            ([{"name": "x"}], CONTEXT, "real_time"),
        ]:
            result = report(self.save(rows, context), "--into", page)
            self.assertEqual(result.returncode, 1)
            self.assertIn(complaint, result.stderr)
        self.assertIn("old", page.read_text())

    def test_the_docs_show_the_recorded_runs(self):
        original = (ROOT / "docs/benchmark.md").read_text(encoding="utf-8")
        page = self.folder / "page.md"
        page.write_text(original, encoding="utf-8")
        self.assertEqual(report(*(ROOT / "bench/results").glob("*.json"), "--into", page).returncode, 0)
        self.assertEqual(page.read_text(encoding="utf-8"), original)
