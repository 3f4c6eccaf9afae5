"""A real allotd that only reports, on a made-up machine."""

import json
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.harness.processes import BIN, allot, condition, eventually

MACHINE = {
    "proc/meminfo": "MemTotal: 16777216 kB\nMemAvailable: 12582912 kB\n",
    "proc/sys/kernel/pid_max": "32768\n",
    "proc/stat": "cpu 1 0 1 1 0 0 0 0 0 0\n",
    "sys/devices/system/cpu/online": "0-7\n",
}


def write(path, text):
    """Replaces the file whole, as a careful writer does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    draft.rename(path)
    return path


class WithFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.root = self.folder / "root"
        for name, text in MACHINE.items():
            write(self.root / name, text)

    def agent(self, *flags, start=True):
        agent = Agent(self.folder, flags)
        self.addCleanup(agent.stop, signal.SIGKILL)
        return agent.start() if start else agent


class Agent:
    def __init__(self, folder, flags):
        self.run_dir, self.state_dir = folder / "run", folder / "state"
        self.config, self.log = folder / "config.yaml", folder / "log"
        self.config.touch()
        self.command = [BIN / "allotd", "--root", folder / "root", "--config", self.config]
        self.command += ["--run-dir", self.run_dir, "--state-dir", self.state_dir]
        # The host's disk may be nearly full.
        self.command += ["--eviction-hard", "nodefs.available<0%,nodefs.inodesFree<0%", *flags]
        self.process = None

    def start(self):
        (self.run_dir / "status.json").unlink(missing_ok=True)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log)
        eventually(lambda: (self.run_dir / "status.json").exists() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(60)

    def crash(self):
        """Kills the process, and checks that it was still running until then."""
        assert self.stop(signal.SIGKILL) == -signal.SIGKILL, self.log.read_text()

    def allot(self, command, *words):
        return allot(command, "--run-dir", self.run_dir, *words)

    def status(self):
        return json.loads((self.run_dir / "status.json").read_text())

    def reload(self, settings):
        write(self.config, settings)
        self.process.send_signal(signal.SIGHUP)

    def await_allocatable(self, resource, quantity):
        eventually(lambda: self.status()["allocatable"].get(resource) == quantity)

    def await_condition(self, kind, reason, words=""):
        def shown():
            found = condition(self.status(), kind)
            return found["reason"] == reason and words in found["message"] and found

        try:
            return eventually(shown)["message"]
        except AssertionError:
            raise AssertionError(condition(self.status(), kind)) from None
