"""Nothing keeps the agent from seeing a leak or from ending it."""

import os

from tests.harness.processes import MiB, eventually, holds
from tests.vm.node import CGROUPS, SMALL, VmTestCase


class Obstacles(VmTestCase):
    def test_a_victim_that_cannot_die(self):
        node = self.node
        self.afterwards("fsfreeze -u /mnt; systemctl stop 't-*'; umount /mnt; rm /small")
        node.shell(
            "truncate -s 20M /small; mkfs.ext4 -q /small; mount /small /mnt; fsfreeze -f /mnt"
        )
        quiet = node.await_usage(node.service("quiet", "hold 300"), 300)
        node.shell(
            "systemd-run --collect --unit t-stuck --slice allot.slice "
            "sh -c 'touch /mnt/file & hog leak 100'"
        )
        eventually(node.evicted)
        node.service("second", "leak 0")
        self.assert_only_evicted(["t-stuck.service", "t-second.service"], spared=[quiet])
        self.assertIn("t-stuck.service", node.await_reason("EvictionWorking", "VictimStuck"))

    def test_a_user_who_rearranges_their_own_cgroups(self):
        node = self.node
        self.afterwards("systemctl stop user@1000")
        self.configure(SMALL + "workloadSlice: user-1000.slice")
        node.shell("systemctl start user@1000")
        own = "user.slice/user-1000.slice/user@1000.service"
        as_user = "runuser -u tester -- env XDG_RUNTIME_DIR=/run/user/1000"
        node.shell(f"{as_user} systemd-run --user --unit quiet hog hold 300")
        quiet = node.await_usage(f"{own}/app.slice/quiet.service", 300)
        node.shell(
            f"cd {CGROUPS}/{own}; {as_user} sh -c "
            "'mkdir -p a.slice/b.slice c.slice/d.scope; echo threaded >a.slice/b.slice/cgroup.type'"
        )
        node.shell(f"cd {CGROUPS}/{quiet}; {as_user} mkdir -p child/memory.low")
        # The second has no memory controller of its own.
        for number, place in enumerate(["a.slice", "c.slice/d.scope"], 1):
            node.shell(
                f"{as_user} systemd-run --user sh -c "
                f"'echo 0 >{CGROUPS}/{own}/{place}/cgroup.procs; exec hog leak 100'"
            )
            eventually(lambda count=number: len(node.evicted()) >= count)
        self.assert_only_evicted(["a.slice", "c.slice"], spared=[quiet])
        self.assertTrue(holds(node.status(), "EvictionWorking"))

    def pin_cache(self, mebibytes):
        """Page cache that sits in a pipe looks reclaimable, and is not."""
        self.configure("allocatable: {memory: 200Mi}")
        self.afterwards("systemctl stop 't-*'; rm /data")
        self.node.shell(f"truncate -s {mebibytes}M /data")
        pinner = self.node.service("pinner", "pin /data")
        eventually(lambda: (self.node.kernel("memory.current", pinner) or 0) >= mebibytes * MiB)
        return pinner

    def test_a_leak_beside_cache_that_the_kernel_cannot_reclaim(self):
        pinner = self.pin_cache(150)
        self.node.service("leak", "leak 20")
        self.assert_only_evicted(["t-leak.service"], spared=[pinner])
        self.assertIn("cannot reclaim", self.node.events()[0]["message"])

    def test_such_cache_alone_lifts_the_tripwire(self):
        pinner = self.pin_cache(260)
        self.node.await_reason("Enforced", "TripwireLifted")
        self.assert_only_evicted([], spared=[pinner])

    def test_a_leak_that_begins_after_such_cache_has_lifted_the_tripwire(self):
        pinner = self.pin_cache(210)
        self.node.await_reason("Enforced", "TripwireLifted")
        self.node.service("leak", "leak 5")
        self.assert_only_evicted(["t-leak.service"], spared=[pinner])

    def agents_scheduling(self):
        """The policy of each of its threads."""
        threads = self.node.kernel("cgroup.threads", "system.slice/allotd.service").split()
        stats = filter(None, (self.node.read(f"/proc/{thread}/stat") for thread in threads))
        return [int(stat.split()[40]) for stat in stats]

    def test_a_starved_cpu(self):
        """The system has a sixteenth of the CPU, and allotd a hundredth of that."""
        node = self.node
        self.afterwards("systemctl stop 't-*'; systemctl revert allotd")
        agent = node.agent()
        quiet = node.await_usage(node.service("quiet", "hold 300"), 300)
        # Only the thread that watches for starvation has real-time priority so far.
        eventually(lambda: self.agents_scheduling().count(os.SCHED_RR) == 1, 120)
        spin = "systemd-run --collect -p RuntimeMaxSec=30"
        node.shell(
            f"systemctl set-property --runtime allotd CPUWeight=1; {spin} --unit t-system hog spin 2; "
            f"{spin} --unit t-spin --slice allot.slice hog spin 4"
        )
        # Any thread may hold a lock that the one that evicts waits for.
        eventually(lambda: set(self.agents_scheduling()) == {os.SCHED_RR})
        node.service("leak", "leak 0", "-p CPUWeight=10000")
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])
        self.assertEqual(node.agent(), agent)

    def test_a_kill_is_recorded_though_the_agent_dies_before_it_can_save(self):
        node = self.node
        self.afterwards("systemctl stop allotd; umount /var/lib/allot; rm /small")
        node.shell(
            "systemctl stop allotd; truncate -s 200M /small; mkfs.ext4 -q /small; "
            "mount /small /var/lib/allot; systemctl start allotd; mkdir -p /var/lib/allot/events.json.new/x"
        )
        node.await_death(node.service("leak", "leak 0"))
        with node.outage():
            self.assertEqual(node.evicted(), [])
            node.shell("rm -r /var/lib/allot/events.json.new")
        self.assert_only_evicted(["t-leak.service"])
