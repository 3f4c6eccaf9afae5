"""Usage: sanitized PRESET [TEST...]. Runs the tests on that build, and fails on any report.

Reports go to files, since a test may kill a server without looking at how it ended.
"""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.harness.processes import TOP
from tests.vm.node import shared_node

# In the other VM tests allot must act before the OOM killer, and a sanitized agent is too slow.
IN_MACHINE = ["tests.vm.test_run", "tests.vm.test_shrinking"]
UNIT = """[Service]
ExecStart=
ExecStart=/usr/local/bin/allotd-sanitized
# The leak check needs ptrace, which the unit forbids.
Environment=ASAN_OPTIONS=detect_leaks=0:log_path=/var/tmp/report UBSAN_OPTIONS=log_path=/var/tmp/report
"""


def on_host(programs, names):
    with tempfile.TemporaryDirectory() as folder:
        log = f"log_path={folder}/report"
        options = os.environ | {
            "ALLOT_BIN": str(programs),
            "ASAN_OPTIONS": log,
            "UBSAN_OPTIONS": f"{log}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{log}:exitcode=0:suppressions={TOP}/tests/campaign/races.supp",
        }
        commands = [
            [programs / "unit_tests", "--gtest_brief=1"],
            [programs / "simulation", "0", "20"],
            [sys.executable, "-m", "tests.harness.runner", *names],
        ]
        codes = [subprocess.call(one, env=options, stderr=subprocess.DEVNULL) for one in commands]
        reports = [report.read_text() for report in Path(folder).iterdir()]
    print(*reports, f"{len(reports)} processes had reports", sep="\n")
    return not any(codes) and not reports


def in_machine(programs, names):
    node = shared_node()
    node.upload(programs / "allotd", "/usr/local/bin/allotd-sanitized")
    node.write("/etc/systemd/system/allotd.service.d/sanitized.conf", UNIT)
    node.shell("systemctl daemon-reload")
    result = unittest.main(None, argv=["", "-v", *names], exit=False).result
    reports = node.shell("systemctl stop allotd; cat /var/tmp/report.*", check=False).out
    print(reports or "no report in the machine")
    return result.wasSuccessful() and not reports


def main(preset, *names):
    if not names:
        folders = ["agent", "cluster", "reporters"]
        if preset == "sanitize":
            folders, names = [*folders, "cli", "conformance"], IN_MACHINE
        paths = (path for folder in folders for path in TOP.glob(f"tests/{folder}/test_*.py"))
        names = [*names, *sorted(f"tests.{path.parent.name}.{path.stem}" for path in paths)]
    passed = True
    for run in on_host, in_machine:
        if its := [name for name in names if name.startswith("tests.vm.") == (run is in_machine)]:
            passed &= run(TOP / "build" / preset / "bin", its)
    return 0 if passed else 1


sys.exit(main(*sys.argv[1:]))
