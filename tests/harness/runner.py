"""Runs the C++ tests and the Python ones, and ends with one line of totals."""

import json
import subprocess
import sys
import tempfile
import unittest

from tests.harness.processes import BIN, TOP


def run_unit_tests():
    with tempfile.NamedTemporaryFile() as report:
        subprocess.run(
            [BIN / "unit_tests", "--gtest_brief=1", f"--gtest_output=json:{report.name}"]
        )
        totals = json.loads(report.read() or '{"tests": 1, "failures": 1}')
    return totals["tests"], totals["failures"]


def main(names):
    ran, failed = (0, 0) if names else run_unit_tests()
    loader = unittest.TestLoader()
    suite = (
        loader.loadTestsFromNames(names)
        if names
        else loader.discover(TOP / "tests", top_level_dir=TOP)
    )
    result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
    failed += len({test.id() for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    print(f"{ran + result.testsRun - failed - skipped} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


sys.exit(main(sys.argv[1:]))
