"""Usage: fuzzing SECONDS [NAME...]. Runs each fuzzer for that long, with a fresh seed."""

import sys

from tests.fuzz.seeds import SEEDS
from tests.fuzz.test_parsers import fuzz

seconds, *names = sys.argv[1:]
for name in names or SEEDS:
    print(name, fuzz(name, f"-max_total_time={seconds}").splitlines()[-1], flush=True)
