import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.fuzz.seeds import SEEDS
from tests.harness.processes import TOP

FUZZER = TOP / "build/fuzz/bin/fuzz"


def fuzz(name, *flags):
    """Returns libFuzzer's log. An input that fails is kept under build/."""
    with tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS[name]):
            (corpus / str(number)).write_text(seed)
        caps = "-timeout=25", "-rss_limit_mb=2048", "-max_len=4096"
        done = subprocess.run(
            [FUZZER, *caps, f"-artifact_prefix={TOP}/build/{name}-", *flags, corpus],
            cwd=folder,
            env=os.environ | {"ALLOT_FUZZ": name},
            stderr=subprocess.PIPE,
            errors="replace",
        )
    assert done.returncode == 0, f"{name}: {done.stderr[-6000:]}"
    return done.stderr


class Parsers(unittest.TestCase):
    def test_a_short_seeded_run_finds_nothing(self):
        for name in SEEDS:
            with self.subTest(name):
                self.assertIn("Done 2000 runs", fuzz(name, "-seed=1", "-runs=2000"))
