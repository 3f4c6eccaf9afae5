"""Runs the built programs, and waits for things."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).parents[2]
BIN = Path(os.environ.get("ALLOT_BIN", TOP / "build/test/bin"))
MiB = 1 << 20
GiB = 1 << 30


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self
        return json.loads(self.out)


def run(*words, **options):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, timeout=120, **options
    )
    return Result(done.returncode, done.stdout, done.stderr)


def allot(*words, **options):
    return run(BIN / "allot", *words, **options)


def eventually(probe, seconds=60, every=0.1):
    """Polls `probe` and returns its first true result. The timeout is not a speed target."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {result!r} after {seconds} s")
        time.sleep(every)
    return result


def free_port():
    """A free port that the kernel will not hand out again for a minute.

    A closed connection keeps the port in TIME_WAIT. A server with SO_REUSEADDR can still bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


def amount(quantity):
    """A Kubernetes quantity as a number."""
    scales = {"m": 0.001, "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
    scales |= {"Ki": 1 << 10, "Mi": MiB, "Gi": GiB, "Ti": 1 << 40, "": 1}
    digits = quantity.rstrip("mkKMGTi")
    return int(digits) * scales[quantity[len(digits) :]]


def condition(status, kind):
    return next(one for one in status["conditions"] if one["type"] == kind)


def holds(status, kind):
    return condition(status, kind)["status"] == "True"
