"""Runs Netlib's twelve BLAS testers with libgantry_f77blas.so preloaded.

    netlib_check.py LIBRARY FOLDER_OF_TESTERS

The testers exit 0 on a failure, and a routine that the library lacks falls back to the system's BLAS. So their reports
are read, and each routine's calls are held against the library's own count.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROUTINES = {1: (13, 10), 2: (16, 17), 3: (6, 9)}  # By level: real, and complex.
ALARMS = re.compile(r"FAIL|FATAL|SUSPECT|NOT DETECTED|ABANDONED")


def run(library, testers, precision, level):
    """Returns the tester's report, and the library's count of calls by routine."""
    settings = testers / f"{precision}blat{level}.in"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [testers / f"xblat{level}{precision}"],
            # Later testers also have gemmtr, which hipBLAS does not.
            input=re.sub(r"(GEMMTR? +)T", r"\1F", settings.read_text()) if level > 1 else "",
            env={**os.environ, "LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}"},
            cwd=folder,
            capture_output=True,
            text=True,
        )
        report = done.stdout + done.stderr + "".join(path.read_text() for path in Path(folder).glob("*.out"))
    if done.returncode != 0:
        report += f"\nFAILED with status {done.returncode}"
    return report, {name.upper(): int(count) for name, count in re.findall(r"gantry_f77blas: (\w+) (\d+)", report)}


def faults(report, ours, precision, level):
    if level == 1:
        passed = dict.fromkeys(re.findall(r"subprogram number\s*\d+\s+(\w+)\s+----- PASS -----", report), 1)
    else:
        found = re.findall(r"(\w+)\s+PASSED THE COMPUTATIONAL TESTS \(\s*(\d+) CALLS\)", report)
        passed = {name: int(calls) for name, calls in found}
        exits = re.findall(r"(\w+)\s+PASSED THE TESTS OF ERROR-EXITS", report)
        yield from (f"{name} has not passed its error exits" for name in passed if name not in exits)
        if "END OF TESTS" not in report:
            yield "the tester did not reach its end"
    if len(passed) != (wanted := ROUTINES[level][precision in "cz"]):
        yield f"{len(passed)} routines passed, of {wanted}"
    for name, calls in passed.items():
        if ours.get(name, 0) < calls:
            yield f"{name} was called {calls} times, and {ours.get(name, 0)} of those were Gantry's"
    yield from (line.strip() for line in report.splitlines() if ALARMS.search(line))


def main():
    library, testers = (Path(argument).resolve() for argument in sys.argv[1:])
    needed = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    if others := [name for name in re.findall(r"^\s*(\S*blas\S*)", needed, re.M | re.I) if "gantry" not in name]:
        sys.exit(f"{library.name} links another BLAS: {', '.join(others)}")

    has_failed = False
    for level in ROUTINES:
        for precision in "sdcz":
            report, ours = run(library, testers, precision, level)
            found = list(faults(report, ours, precision, level))
            verdict = "\n  ".join(["FAILED", *found]) if found else "passed"
            print(f"xblat{level}{precision}: {len(ours)} routines, {sum(ours.values())} calls, {verdict}", flush=True)
            has_failed |= bool(found)
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
