import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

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

    def test_compares_two_runs_and_lists_what_only_one_has(self):
        old = self.save([ROW, {**ROW, "name": "gone"}]).rename(self.folder / "old.json")
        new = self.save([{**ROW, "real_time": 500, "time_unit": "us", "vs_peer": 3}], {**CONTEXT, "card": "Another"})
        output = report("--compare", old, new).stdout
        for wanted in (
            "| dot/f32/8 | 1,500.00 | 500.00 | 3.000 | 0.988 | 3.000 |",
            "| gone | 1,500.00 |  |",
            "cards differ",
        ):
            self.assertIn(wanted, output)
        self.assertIn("takes two runs", report("--compare", old).stderr)

    def test_sums_up_a_family(self):
        rows = [{**ROW, "name": f"gemm/f16/{size}", "vs_peer": value} for size, value in ((1, 8), (2, 0.5))]
        self.assertIn(
            "| GEMM | 2 of 2 | 2.000 | 0.50 gemm/f16/2<br>8.00 gemm/f16/1 |",
            report("--summary", self.save(rows)).stdout,
        )

    def test_draws_the_charts_that_a_run_has_rows_for_and_keeps_text_as_text(self):
        rows = [{**ROW, "name": "<a>&\x01", "vs_peer": 0.5}, {**ROW, "name": "softmax/f16/65536x1024", "vs_peer": 2}]
        self.assertEqual(report(self.save(rows), "--charts", self.folder / "charts").returncode, 0)
        charts = {path.name: ElementTree.parse(path) for path in (self.folder / "charts").iterdir()}
        self.assertEqual(charts.keys(), {"run_vs_peer.svg", "run_row_length.svg"})
        shapes = list(charts["run_vs_peer.svg"].iter())
        self.assertIn("<a>& ", [shape.text for shape in shapes])
        outlines = [bar[0].get("d").split() for bar in shapes if bar.get("id", "").startswith("bar_")]
        behind, ahead = (float(outline[4]) - float(outline[1]) for outline in outlines)  # M x y L x y ...
        self.assertAlmostEqual(ahead, -behind, places=4)
        self.assertGreater(ahead, 0)

    def test_the_docs_show_the_recorded_runs(self):
        original = (ROOT / "docs/benchmark.md").read_text(encoding="utf-8")
        page = self.folder / "page.md"
        page.write_text(original, encoding="utf-8")
        self.assertEqual(
            report(*(ROOT / "bench/results").glob("*.json"), "--into", page, "--charts", self.folder).returncode, 0
        )
        self.assertEqual(page.read_text(encoding="utf-8"), original)
        for chart in (ROOT / "docs/charts").iterdir():
            self.assertEqual(chart.read_bytes(), (self.folder / chart.name).read_bytes(), chart.name)
