import re
import textwrap
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
FOLDERS = ("samples", "tests/package", "tests/kernels/new_operation")
BUILT = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]


def unindented(text):
    return "\n".join(line.strip() for line in textwrap.dedent(text).splitlines())


class Docs(unittest.TestCase):
    def test_each_example_comes_from_a_file_that_is_built(self):
        sources = [unindented(path.read_text()) for path in BUILT]
        examples = [
            found
            for page in PAGES
            for found in re.findall(r"```(?:cpp|cmake|python)\n(.*?)```", page.read_text(), re.S)
        ]
        self.assertTrue(examples)
        for example in examples:
            self.assertTrue(any(unindented(example) in source for source in sources), example)

    def test_each_link_leads_to_a_file(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
            for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
                self.assertTrue((page.parent / target).exists(), f"{page.name}: {target}")
