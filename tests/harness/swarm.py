"""Simulated nodes on real TLS connections to a hub."""

import json
import subprocess
import threading
import time

from tests.harness.processes import BIN, eventually


class Swarm:
    def __init__(self, hub, count, *words):
        command = [BIN / "swarm", hub.context, hub.token(), str(count), *words]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.tally = {}
        self.reader = threading.Thread(target=self.follow, daemon=True)
        self.reader.start()

    def follow(self):
        for line in self.process.stdout:
            self.tally = json.loads(line)

    def until(self, name, count, seconds=600):
        """The monotonic time at which "connected", "configured" or "replicas" came to a count."""
        eventually(lambda: self.tally.get(name) == count or self.process.poll(), seconds, 0.01)
        assert self.process.poll() is None, "the swarm has failed"
        return time.monotonic()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        self.process.stdout.close()
