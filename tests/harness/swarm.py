"""Simulated nodes on real TLS connections to a hub."""

import json
import subprocess
import threading
import time

from tests.harness.processes import BIN, eventually


class Swarm:
    """The nodes' side of TLS costs more than the hub's, so they are split over two processes."""

    def __init__(self, hub, count, *words):
        command = BIN / "swarm", hub.context, hub.token()
        self.processes = [
            subprocess.Popen([*command, *map(str, part)], stdout=subprocess.PIPE)
            for part in [(0, count // 2, *words), (count // 2, count - count // 2)]
        ]
        self.counts = {}
        self.readers = [threading.Thread(target=self.follow, args=[one]) for one in self.processes]
        for reader in self.readers:
            reader.start()

    def follow(self, process):
        with process.stdout:
            for line in process.stdout:
                self.counts[process.pid] = json.loads(line)

    def count(self, name):
        """The total of one counter: "connected", "configured" or "replicas"."""
        assert all(one.poll() is None for one in self.processes), "the swarm has failed"
        return sum(counts[name] for counts in list(self.counts.values()))

    def until(self, name, count, seconds=600):
        """Waits until a counter equals `count`, and returns the monotonic time."""
        eventually(lambda: self.count(name) == count, seconds, 0.01)
        return time.monotonic()

    def send_signal(self, number):
        for process in self.processes:
            process.send_signal(number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process, reader in zip(self.processes, self.readers):
            process.kill()
            process.wait()
            reader.join()
