"""The one test machine that all VM tests share, with the package installed."""

import atexit
import contextlib
import functools
import json
import os
import signal
import time
import unittest

from tests.harness.processes import BIN, TOP, MiB, amount, condition, eventually, holds
from tests.vm.machine import Machine

CGROUPS = "/sys/fs/cgroup"
SETTINGS = "/etc/allot/config.d/test.yaml"
# Small, so that a leak reaches allocatable soon, and far from the machine's own limit.
SMALL = "allocatable: {memory: 500Mi}\n"


def upload_package(machine, name):
    packages = os.environ.get("ALLOT_PACKAGES", TOP / "build/packages")
    (package,) = (TOP / packages).glob(f"{name}_*.deb")
    machine.upload(package, f"/root/{name}.deb")
    return f"/root/{name}.deb"


class Node(Machine):
    def install(self):
        self.upload(BIN / "hog", "/usr/local/bin/hog")
        self.shell(f"dpkg -i {upload_package(self, 'allot')}")

    def socket(self):
        """A socket on the host that leads to the agent's."""
        socket = self.folder / f"allotd-{time.monotonic_ns()}.sock"
        self.tunnel("-L", f"{socket}:/run/allot/allotd.sock")
        eventually(socket.exists)
        return socket

    def status(self):
        return json.loads(self.read("/run/allot/status.json"))

    def await_status(self, test, seconds=60):
        try:
            return eventually(lambda: test(status := self.status()) and status, seconds)
        except AssertionError as error:
            raise AssertionError(json.dumps(self.status(), indent=1)) from error

    def await_reason(self, kind, reason):
        status = self.await_status(lambda now: condition(now, kind)["reason"] == reason)
        return condition(status, kind)["message"]

    def enforced(self):
        return self.await_status(lambda now: holds(now, "Ready") and holds(now, "Enforced"))

    def capacity(self):
        return amount(self.status()["capacity"]["memory"])

    def allocatable(self, resource="memory"):
        return amount(self.status()["allocatable"][resource])

    def kernel(self, name, cgroup="allot.slice"):
        """A cgroup's file, as a number if it is one."""
        text = self.read(f"{CGROUPS}/{cgroup}/{name}")
        return text and (int(text) if text.strip().isdigit() else text.strip())

    def await_kernel(self, name, value, cgroup="allot.slice"):
        try:
            eventually(lambda: self.kernel(name, cgroup) == value)
        except AssertionError:
            raise AssertionError(f"{name} is {self.kernel(name, cgroup)}, not {value}") from None

    def keyed(self, path, key):
        rows = map(str.split, (self.read(path) or "").splitlines())
        return next((int(row[1]) for row in rows if row[0] == key), 0)

    def oom_kills(self):
        return self.keyed("/proc/vmstat", "oom_kill")

    def agent(self):
        return self.kernel("cgroup.procs", "system.slice/allotd.service")

    @contextlib.contextmanager
    def outage(self):
        """The agent hangs for the length of the block and is then killed, unless the watchdog was first."""
        hung = self.agent()
        self.kill(hung, signal.SIGSTOP)
        yield
        self.shell(f"kill -9 {hung}", check=False)
        self.shell("until allot events; do sleep 0.5; done")
        assert self.agent() != hung, "the agent was not replaced"

    def reload(self, settings):
        self.write(SETTINGS, settings)
        self.kill(self.agent(), signal.SIGHUP)

    def start(self, name, hog, flags=""):
        """A hog through `allot run`. Returns its cgroup."""
        self.shell(f"allot run --detach --name {name} {flags} -- hog {hog}")
        return f"allot.slice/allot-run-{name}.service"

    def service(self, name, hog, flags="", slice="allot.slice"):
        """A hog through systemd alone. Returns its cgroup."""
        self.shell(f"systemd-run --collect --unit t-{name} --slice {slice} {flags} hog {hog}")
        return f"{slice}/t-{name}.service"

    def is_alive(self, cgroup):
        return self.keyed(f"{CGROUPS}/{cgroup}/cgroup.events", "populated") == 1

    def await_death(self, cgroup, seconds=90):
        try:
            eventually(lambda: not self.is_alive(cgroup), seconds)
        except AssertionError:
            journal = self.shell("journalctl -u allotd -o short-monotonic -n 12").out
            stall = self.kernel("memory.pressure", cgroup)
            raise AssertionError(f"{cgroup} lives, and stalls by\n{stall}\n{journal}") from None

    def await_usage(self, cgroup, mebibytes):
        used = lambda: self.keyed(f"{CGROUPS}/{cgroup}/memory.stat", "anon")
        eventually(lambda: used() >= mebibytes * MiB, 60 + mebibytes / 5)
        return cgroup

    def events(self, kind=None):
        stored = json.loads(self.read("/var/lib/allot/events.json") or '{"events": []}')
        return [event for event in stored["events"] if kind in (None, event["type"])]

    def evicted(self):
        return [event["workload"] for event in self.events("Evicted")]

    def warm_the_systems_cache(self):
        """The file has no blocks, so reading it fills the page cache quickly."""
        self.shell("truncate -s 500M /warm; systemd-run --wait dd if=/warm of=/dev/null bs=1M")

    def fill_event_log(self):
        """With copies of the events so far."""
        self.shell("systemctl stop allotd")
        events = (self.events() * 200)[:200]
        self.write("/var/lib/allot/events.json", json.dumps({"formatVersion": 1, "events": events}))
        self.shell("systemctl start allotd")

    def restart(self, settings=""):
        """No workload, no override, no event, and an agent that has just started."""
        self.write(SETTINGS, settings)
        self.shell(
            "systemctl stop allotd 'allot-run-*' 't-*'; rm -f /var/lib/allot/*.json /run/allot/unsaved-*; "
            "systemctl start allotd"
        )


@functools.cache
def shared_node():
    node = Node()
    atexit.register(node.close)
    node.install()
    return node


class VmTestCase(unittest.TestCase):
    """Starts from a fresh agent. Unless it says so, the kernel must kill nothing."""

    settings = SMALL
    kernel_may_kill = False

    def setUp(self):
        self.node = shared_node()
        self.node.restart(self.settings)
        self.oom_kills = self.node.oom_kills()

    def tearDown(self):
        if not self.kernel_may_kill:
            self.assertEqual(self.node.oom_kills(), self.oom_kills, "the kernel killed something")

    def afterwards(self, command):
        self.addCleanup(self.node.shell, command)

    def configure(self, settings):
        self.node.restart(settings)

    def swap_on(self):
        self.afterwards("swapoff /swap; rm /swap")
        self.node.shell("fallocate -l 600M /swap; chmod 600 /swap; mkswap /swap; swapon /swap")

    def narrow_gap(self):
        self.afterwards("systemctl set-property --runtime allot.slice MemoryMax=infinity")
        self.node.shell("systemctl set-property --runtime allot.slice MemoryMax=504M")
        self.node.restart(SMALL)
        self.assertEqual(self.node.kernel("memory.max"), 504 * MiB)

    def assert_only_evicted(self, names, spared=()):
        eventually(lambda: len(self.node.evicted()) >= len(names))
        time.sleep(1.5)  # for a needless second eviction to show
        self.assertEqual(self.node.evicted(), names, self.node.events())
        for cgroup in spared:
            self.assertTrue(self.node.is_alive(cgroup), cgroup)
