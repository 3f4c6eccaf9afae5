"""Lowering allocatable while workloads are running."""

import time

from tests.harness.processes import MiB, eventually, holds
from tests.vm.node import CGROUPS, VmTestCase


class Shrinking(VmTestCase):
    def test_lower_allocatable_is_reported_at_once_and_enforced_when_usage_fits(self):
        node = self.node
        job = node.await_usage(node.start("job", "hold 300"), 300)
        status = node.shell("allot set --allocatable memory=200Mi -o json").json()
        self.assertEqual(status["allocatable"]["memory"], "200Mi")
        self.assertTrue(holds(status, "Overcommitted"))
        self.assertEqual(node.shell("allot run --request memory=201Mi true", check=False).code, 75)
        node.await_reason("Enforced", "Shrinking")
        eventually(lambda: 330 * MiB <= node.kernel("memory.high") <= 340 * MiB)
        self.assert_only_evicted([], spared=[job])

        node.shell(
            "(allot set --allocatable memory=200Mi --wait; echo $? >/tmp/done) 2>/tmp/told &"
        )
        eventually(lambda: "falls to 200Mi" in (node.read("/tmp/told") or ""))
        self.assertIsNone(node.read("/tmp/done"))
        node.shell("allot stop job")
        eventually(lambda: node.read("/tmp/done") == "0\n")
        self.assertEqual(node.kernel("memory.max"), 300 * MiB)
        node.await_status(lambda now: not holds(now, "Overcommitted"))

    def test_wait_returns_with_the_figure_in_the_kernel_if_the_work_fits(self):
        job = self.node.await_usage(self.node.service("job", "hold 390"), 390)
        told = self.node.shell(
            f"allot set --allocatable memory=400Mi --wait >&2; cat {CGROUPS}/allot.slice/memory.high"
        )
        self.assertEqual(int(told.out), 400 * MiB)
        self.assert_only_evicted([], spared=[job])

    def test_wait_fails_if_the_lease_lapses_first(self):
        self.node.start("forks", "fork-leak 1 29")
        self.node.await_kernel("pids.current", 30)
        result = self.node.shell("allot set --allocatable pid=10 --ttl 3s --wait", check=False)
        self.assertEqual(result.code, 1)
        self.assertIn("lapsed", result.err)

    def test_a_job_that_cycles_is_spared_even_across_a_crash(self):
        node = self.node
        job = node.await_usage(node.start("job", "cycle 200 300"), 300)
        eventually(lambda: node.kernel("memory.current", job) < 220 * MiB)
        node.reload("allocatable: {memory: 150Mi}")
        node.await_reason("Enforced", "Shrinking")
        with node.outage():
            time.sleep(4)
        time.sleep(6)
        self.assert_only_evicted([], spared=[job])
        self.assertTrue(holds(node.status(), "Overcommitted"))

    def test_a_leak_is_still_evicted_while_shrinking(self):
        node = self.node
        quiet = node.await_usage(node.start("quiet", "hold 300"), 300)
        node.shell("allot set --allocatable memory=200Mi")
        node.service("leak", "leak 50")
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_evict_after_evicts_no_more_than_is_needed(self):
        node = self.node
        jobs = [
            node.await_usage(node.start(f"p{n}", "hold 100", f"--priority {n}"), 100)
            for n in range(4)
        ]
        node.shell("allot set --allocatable memory=250Mi --evict-after 6s")
        self.assertEqual(node.evicted(), [])
        node.await_kernel("memory.max", 350 * MiB)
        self.assert_only_evicted(["p0", "p1"], spared=jobs[2:])
        node.enforced()

    def test_lower_allocatable_pid_starves_no_running_work(self):
        node = self.node
        jobs = [node.start("forks", "fork-leak 1 30"), node.start("job", "hold 1")]
        node.await_kernel("pids.current", 32)
        node.shell("allot set --allocatable pid=10")
        self.assertIn("falls to 10", node.await_reason("Enforced", "Shrinking"))
        node.await_kernel("pids.max", 51)
        time.sleep(5)
        self.assert_only_evicted([], spared=jobs)
        node.shell("allot stop forks")
        node.await_kernel("pids.max", 10)

    def test_zero_closes_admission_and_throttles_nothing(self):
        node = self.node
        job = node.await_usage(node.start("job", "hold 50"), 50)
        node.shell("allot set --allocatable cpu=0,memory=0")
        self.assertEqual(node.shell("allot run true", check=False).code, 75)
        self.assertEqual(node.kernel("cpu.max"), "max 100000")
        self.assertEqual(node.kernel("memory.high"), 500 * MiB)
        self.assert_only_evicted([], spared=[job])

    def test_a_large_cache_is_given_up_in_steps(self):
        node = self.node
        self.configure("")
        self.afterwards("rm /data")
        node.shell("truncate -s 800M /data; allot run cat /data >/dev/null")
        self.assertGreater(node.kernel("memory.current"), 700 * MiB)
        node.shell("allot set --allocatable memory=100Mi --wait")
        self.assertEqual(node.kernel("memory.max"), 200 * MiB)

    def test_an_unprivileged_outer_agent_sets_allocatable_through_a_file(self):
        node = self.node
        self.configure("allocatableFrom: /home/tester/share")
        node.shell("runuser -u tester -- sh -c 'echo \"cpus:1;mem:321\" >~tester/share'")
        self.afterwards("rm /home/tester/share")
        node.await_kernel("memory.high", 321 * MiB)
        node.await_kernel("cpu.max", "100000 100000")
