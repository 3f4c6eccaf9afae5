"""Runs the C++ tests and the Python ones, and ends with one line of totals."""

import json
import re
import subprocess
import sys
import tempfile
import unittest

from tests.harness.processes import BIN, TOP

# In these, allot must act before the OOM killer, so they run after the host's tests have ended.
ALONE = [f"tests.vm.test_{name}" for name in ("crashes", "eviction", "shrinking")]


def run_unit_tests():
    with tempfile.NamedTemporaryFile() as report:
        flags = "--gtest_brief=1", f"--gtest_output=json:{report.name}"
        subprocess.run([BIN / "unit_tests", *flags], stderr=subprocess.DEVNULL)
        totals = json.loads(report.read() or '{"tests": 1, "failures": 1}')
    return totals["tests"] - totals["failures"], totals["failures"], 0


def run_named(names):
    suite = unittest.TestLoader().loadTestsFromNames(names)
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
    failed = len({test.id() for test, _ in result.failures + result.errors})
    return result.testsRun - failed - len(result.skipped), failed, len(result.skipped)


def run_all():
    """The host's tests mostly wait, so another process runs them beside the machine's."""
    paths = sorted(path.relative_to(TOP) for path in TOP.glob("tests/*/test_*.py"))
    names = [".".join(path.with_suffix("").parts) for path in paths]
    in_machine = [name for name in names if name.startswith("tests.vm.")]
    on_host = [name for name in names if name not in in_machine]
    totals = [run_unit_tests()]
    with tempfile.TemporaryFile("w+") as log:
        with subprocess.Popen([sys.executable, "-m", __spec__.name, *on_host], stdout=log):
            totals.append(run_named([name for name in in_machine if name not in ALONE]))
        log.seek(0)
        *lines, last = ["", *log]
    print(*lines, sep="")
    counts = re.fullmatch(r"(\d+) passed, (\d+) failed, (\d+) skipped\n", last)
    totals.append(tuple(map(int, counts.groups())) if counts else (0, 1, 0))
    totals.append(run_named(ALONE))
    return map(sum, zip(*totals))


def main(names):
    passed, failed, skipped = run_named(names) if names else run_all()
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


sys.exit(main(sys.argv[1:]))
