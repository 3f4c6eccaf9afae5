"""The eviction tests again, with the agent hung and then killed in the middle of each."""

import signal
import time

from tests.harness.processes import MiB, eventually
from tests.vm.node import SMALL, VmTestCase


class FailSafe(VmTestCase):
    def test_a_crash_lifts_memory_high_and_the_next_agent_evicts(self):
        node = self.node
        self.afterwards("rm -r /run/systemd/system/allotd.service.d; systemctl daemon-reload")
        node.write("/run/systemd/system/allotd.service.d/slow.conf", "[Service]\nRestartSec=1h\n")
        node.shell("systemctl daemon-reload")
        quiet = node.await_usage(node.start("quiet", "hold 300", "--request memory=320Mi"), 300)
        leak = node.start("leak", "leak 40 250")
        node.kill(node.agent(), signal.SIGKILL)
        node.await_kernel("memory.high", "max")
        self.assertEqual(node.kernel("memory.max"), 600 * MiB)
        node.await_usage(leak, 250)
        node.shell("systemctl restart allotd")
        self.assert_only_evicted(["leak"], spared=[quiet])
        node.await_kernel("memory.high", 500 * MiB)

    def test_stopping_lifts_memory_high_even_if_run_is_full(self):
        self.afterwards("rm /run/filler")
        result = self.node.shell("cat /dev/zero >/run/filler; systemctl stop allotd")
        self.assertIn("No space left", result.err)
        self.assertEqual(self.node.kernel("memory.high"), "max")

    def test_a_hung_agent_is_replaced_by_the_watchdog(self):
        node = self.node
        quiet = node.await_usage(node.start("quiet", "hold 300"), 300)
        hung = node.agent()
        node.start("leak", "leak 40 250")
        node.kill(hung, signal.SIGSTOP)
        self.assert_only_evicted(["leak"], spared=[quiet])
        self.assertNotEqual(node.agent(), hung)


class Outage(VmTestCase):
    """With no agent only the kernel could end a leak, so these stop short of MemoryMax."""

    def bystander(self, flags=""):
        quiet = self.node.await_usage(self.node.service("quiet", "hold 300", flags), 300)
        self.node.shell("allot status")
        return quiet

    def leak_during_outage(self, name, leak, flags=""):
        node = self.node
        with node.outage():
            cgroup = node.service(name, leak, flags)
            # With swap on, memory.high keeps memory.current just under allocatable.
            used = lambda: node.kernel("memory.current") + node.kernel("memory.swap.current")
            # On a slow machine the watchdog's new agent may have evicted already.
            eventually(lambda: used() >= 500 * MiB or f"t-{name}.service" in node.evicted())
        node.await_death(cgroup)

    def three_leaks(self, quiet_flags, leak_flags):
        quiet = self.bystander(quiet_flags)
        leaks = {"slow": "leak 25 230 160", "fast": "leak 0 230", "forks": "fork-leak 10 23"}
        for name, leak in leaks.items():
            self.leak_during_outage(name, leak, leak_flags)
        self.assert_only_evicted([f"t-{name}.service" for name in leaks], spared=[quiet])

    def test_slow_fast_and_forking_leaks_with_requests(self):
        self.three_leaks("-p MemoryLow=320M", "-p MemoryLow=50M")

    def test_slow_fast_and_forking_leaks_without_requests(self):
        self.three_leaks("", "")

    def test_with_swap_on(self):
        self.swap_on()
        self.configure(SMALL + "workloadSwap: unlimited")
        quiet = self.bystander()
        self.leak_during_outage("leak", "leak 0 230")
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_a_gap_under_one_percent(self):
        self.narrow_gap()
        quiet = self.bystander("-p MemoryLow=320M")
        with self.node.outage():
            self.node.await_usage(self.node.service("leak", "leak 1 9999 180"), 180)
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_a_cache_heavy_job(self):
        node = self.node
        self.afterwards("rm /data")
        node.shell("truncate -s 400M /data")
        quiet = self.bystander()
        reader = node.service("reader", "reread /data 600")
        with node.outage():
            eventually(lambda: node.kernel("memory.current") >= 490 * MiB)
        node.await_kernel("memory.high", 500 * MiB)
        self.assert_only_evicted([], spared=[quiet, reader])

    def test_a_fork_bomb_and_a_disk_filler(self):
        node = self.node
        self.configure("allocatable: {memory: 500Mi, pid: 100}")
        quiet = node.start("quiet", "hold 10")
        node.start("filler", "fill 60", "--limit ephemeral-storage=40Mi")
        node.start("bomb", "bomb")
        with node.outage():
            time.sleep(1)
        eventually(lambda: sorted(node.evicted()) == ["bomb", "filler"])
        self.assertTrue(node.is_alive(quiet))
