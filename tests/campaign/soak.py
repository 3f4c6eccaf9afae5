"""Usage: soak MINUTES [SEED]. Injects each fault in turn on real systemd, beside bystanders."""

import collections
import random
import signal
import sys
import time
import unittest

from tests.harness.processes import MiB, amount, holds
from tests.vm.node import CGROUPS, SETTINGS, Node

STATE = "/var/lib/allot"
# What each holds, in MiB. The first is larger than any leak grows before it is evicted.
BYSTANDERS = {
    "allot.slice/t-large.service": 300,
    "allot.slice/allot-run-small.service": 20,
    "system.slice/t-system.service": 50,
}
LEAKS = "leak 20", "leak 60", "leak 0", "fork-leak 4"
# A run may be refused, or lose its agent, at any point.
CHURN = """while sleep 1; do
  allot run --request cpu=100m,memory=10Mi -- sh -c 'echo >$ALLOT_SCRATCH/file; sleep 1'
  allot run --detach --request memory=10Mi -- sleep 3
  systemd-run --collect --slice allot.slice -p MemoryLow=10M sleep 3
done"""


class Soak(unittest.TestCase):
    def setUp(self):
        self.random = random.Random(SEED)
        self.node = node = Node()
        self.addCleanup(node.close)
        self.done = collections.Counter()
        self.allocatable_mib = 500
        node.shell(
            f"""set -e; truncate -s 64M /state.img; mkfs.ext4 -q -m 0 /state.img; mkdir {STATE}
            echo /state.img {STATE} ext4 loop 0 0 >>/etc/fstab; mount {STATE}"""
        )
        node.write(SETTINGS, "evictionPressureTransitionPeriod: 2s")
        node.write("/root/churn", CHURN)
        node.install()
        node.shell(f"allot set --allocatable memory={self.allocatable_mib}Mi --wait; sync")
        self.start_work()

    def start_work(self):
        node = self.node
        node.service("large", "hold 300", "-p MemoryLow=320M")
        node.start("small", "hold 20")
        node.service("system", "hold 50", slice="system.slice")
        for cgroup, size in BYSTANDERS.items():
            node.await_usage(cgroup, size)
        self.bystanders = self.find_bystanders()
        self.start_churn()

    def start_churn(self):
        self.node.shell("systemd-run --collect --unit t-churn sh /root/churn")

    def find_bystanders(self):
        return {cgroup: self.node.kernel("cgroup.procs", cgroup) for cgroup in BYSTANDERS}

    def await_agent(self):
        self.node.shell("until allot events; do sleep 0.5; done")
        self.node.enforced()

    def change_allocatable(self):
        self.allocatable_mib = self.random.randrange(460, 580)
        self.node.shell(f"allot set --allocatable memory={self.allocatable_mib}Mi --wait")

    def leak(self):
        flags = self.random.choice(["", "-p MemoryLow=30M"])
        self.node.await_death(self.node.service("leak", self.random.choice(LEAKS), flags))
        self.node.shell("while systemctl is-active t-leak; do sleep 0.2; done")

    def reexecute_systemd(self):
        self.node.shell("systemctl daemon-reexec")

    def kill_the_agent(self):
        """With a leak under way, which ends between allocatable and MemoryMax."""
        leak = self.node.service("leak", f"leak 40 {self.allocatable_mib - 280}")
        time.sleep(self.random.uniform(0, 3))
        self.node.kill(self.node.agent(), signal.SIGKILL)
        self.node.await_death(leak)
        self.node.shell("while systemctl is-active t-leak; do sleep 0.2; done")

    def fill_the_state_disk(self):
        node = self.node
        node.shell(f"cat /dev/zero >{STATE}/filler; sync; cat /dev/zero >>{STATE}/filler; true")
        node.await_status(lambda now: holds(now, "DiskPressure"))
        attempt = node.shell(
            f"allot set --allocatable memory={self.allocatable_mib + 1}Mi", check=False
        )
        self.allocatable_mib += attempt.code == 0
        self.assertRegex(attempt.err, "^$" if attempt.code == 0 else "No space left")
        self.leak()
        self.kill_the_agent()
        node.shell(f"rm {STATE}/filler")
        self.await_agent()
        node.await_status(lambda now: not holds(now, "DiskPressure"))

    def upgrade_the_package(self):
        self.node.shell("dpkg -i /root/allot.deb")

    def cut_the_power(self):
        self.change_allocatable()
        self.check()
        self.node.cut_power()
        self.await_agent()
        self.start_work()

    def check(self):
        node = self.node
        self.await_agent()
        self.assertEqual(self.find_bystanders(), self.bystanders, node.events())
        for cgroup, size in BYSTANDERS.items():
            self.assertGreaterEqual(node.kernel("memory.current", cgroup), size * MiB, cgroup)
        self.assertEqual(node.shell("systemctl list-units --no-legend --state bad-setting").out, "")
        self.assertEqual(node.oom_kills(), 0, "the kernel killed something")
        for event in node.events("Evicted"):
            # On a full disk, a job that writes to its scratch directory is no bystander.
            if not event["signal"].startswith("nodefs."):
                self.assertEqual(event["workload"], "t-leak.service", event)
        self.assertEqual(node.allocatable(), self.allocatable_mib * MiB)
        node.await_kernel("memory.high", self.allocatable_mib * MiB)

    def disrupt_until(self, end, disruptions):
        while time.monotonic() < end:
            for disruption in self.random.sample(disruptions, len(disruptions)):
                print(f"{time.strftime('%T')} {disruption.__name__.replace('_', ' ')}", flush=True)
                disruption()
                self.check()
                self.done[disruption.__name__] += 1

    def measure_idle(self):
        """What is left with only the bystanders running, and the agent's private memory."""
        node = self.node
        node.shell("systemctl stop t-churn")
        node.await_status(lambda now: len(now["workloads"]) == 2)
        time.sleep(20)
        agent = node.agent()
        commands = {
            "descriptors": f"ls /proc/{agent}/fd | wc -l",
            "watches": f"cat /proc/{agent}/fdinfo/* | grep -c ^inotify",
            "units": "systemctl list-units --all --plain --no-legend 'allot*' 'run-*.s*' | wc -l",
            "unit files": "ls /run/systemd/transient | grep -vc session",
            "cgroups": f"find {CGROUPS}/allot.slice -type d | wc -l",
            "scratch": f"ls {STATE}/scratch | wc -l",
        }
        left = {name: int(node.shell(command).out) for name, command in commands.items()}
        memory = node.keyed(f"/proc/{agent}/status", "RssAnon:") / 1024
        print(f"at rest: {left}, {memory:.2f} MiB", flush=True)
        self.start_churn()
        return left, memory

    def check_report(self):
        status = self.node.enforced()
        files = {"MemoryMax": "memory.max", "MemoryHigh": "memory.high", "TasksMax": "pids.max"}
        files |= {"MemoryMin": "memory.min", "MemorySwapMax": "memory.swap.max"}
        files |= {"CPUWeight": "cpu.weight"}
        reported = {
            (unit["unit"], files[name]): int(value)
            for unit in status["limits"]
            for name, value in unit["properties"].items()
            if name in files
        }
        held = {(unit, file): self.node.kernel(file, unit) for unit, file in reported}
        self.assertEqual(held, reported)
        self.assertEqual(
            held["allot.slice", "memory.high"], amount(status["allocatable"]["memory"])
        )

    def runTest(self):
        """The last third has one agent throughout, so that a leak of its own would show."""
        keep_the_agent = [self.change_allocatable, self.leak, self.leak, self.reexecute_systemd]
        restart_the_agent = [
            self.kill_the_agent,
            self.fill_the_state_disk,
            self.upgrade_the_package,
        ]
        began = time.monotonic()
        first, _ = self.measure_idle()
        self.disrupt_until(
            began + MINUTES * 36, [*(keep_the_agent + restart_the_agent) * 2, self.cut_the_power]
        )
        self.node.fill_event_log()  # or its growth would look like a leak
        self.disrupt_until(time.monotonic() + MINUTES * 4, keep_the_agent)
        agent, (_, warm) = self.node.agent(), self.measure_idle()
        self.disrupt_until(
            max(began + MINUTES * 60, time.monotonic() + MINUTES * 12), keep_the_agent
        )
        last, memory = self.measure_idle()
        print(dict(self.done))
        self.assertEqual((self.node.agent(), last), (agent, first))
        self.assertLess(memory, warm + 0.5)
        self.check_report()


if __name__ == "__main__":
    MINUTES, SEED = float(sys.argv[1]), int([*sys.argv, 0][2])
    unittest.main(argv=sys.argv[:1])
