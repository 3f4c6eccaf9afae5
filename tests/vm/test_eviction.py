"""The workload that causes a shortage is evicted, and no other."""

import time

from tests.harness.processes import MiB, amount, condition, eventually, holds
from tests.vm import demo
from tests.vm.node import CGROUPS, SMALL, VmTestCase


def thrasher(case, mebibytes, flags=""):
    """Needs a little more page cache than it can have. The emulated disk must be slowed to stall it."""
    case.afterwards("rm /data")
    case.node.shell("dd if=/dev/zero of=/data bs=1M count=16 oflag=direct")
    flags += " -p 'IOReadIOPSMax=/dev/vda 500'"
    return case.node.service("thrasher", f"thrash {mebibytes} /data", flags)


class Bystander(VmTestCase):
    """A large, quiet job beside a small one that leaks."""

    def assert_leak_is_evicted(self, leak, requests=True):
        node = self.node
        quiet = node.start("quiet", "hold 300", "--request memory=320Mi" if requests else "")
        node.await_usage(quiet, 300)
        node.await_death(node.start("leak", leak, "--request memory=50Mi" if requests else ""))
        self.assert_only_evicted(["leak"], spared=[quiet])
        return quiet

    def test_the_demonstration_ends_differently_with_allot(self):
        self.kernel_may_kill = True
        output = []
        demo.show(self.node, output.append)
        endings = [line.strip() for line in output if line.endswith(("quiet job.", "leak."))]
        self.assertEqual(endings, ["The kernel killed the quiet job.", "allot evicted the leak."])

    def test_a_slow_leak(self):
        self.assert_leak_is_evicted("leak 25")
        (event,) = self.node.shell("allot events -o json").json()["items"]
        self.assertEqual(event["signal"], "allocatableMemory.available")
        self.assertEqual(event["readings"]["allocatable"], "500Mi")
        self.assertEqual([rank["workload"] for rank in event["ranking"]], ["leak", "quiet"])
        self.assertIn("Evicted leak", self.node.shell("journalctl -n1 ALLOT_EVENT=Evicted").out)
        self.assertIn("Evicted leak", self.node.shell("journalctl -n9 -u allot-run-leak").out)

        self.assertRegex(event["message"], r"was growing: by [12]\d\d(\.\d+)?Mi within \d")

        self.assertTrue(holds(self.node.status(), "MemoryPressure"))
        self.node.shell("allot run true; systemctl restart allotd")
        self.assertIn("Evicted leak", self.node.shell("allot events").out)

    def test_a_leak_at_full_speed(self):
        self.assert_leak_is_evicted("leak 0")

    def test_a_forking_leak(self):
        self.assert_leak_is_evicted("fork-leak 4")

    def test_a_slow_leak_without_requests(self):
        self.assert_leak_is_evicted("leak 25", requests=False)

    def test_a_leak_at_full_speed_without_requests(self):
        self.assert_leak_is_evicted("leak 0", requests=False)

    def test_a_forking_leak_without_requests(self):
        self.assert_leak_is_evicted("fork-leak 4", requests=False)

    def test_in_a_slice_that_was_stopped_and_made_again(self):
        node = self.node
        time.sleep(3)  # until the agent is at rest
        node.shell("systemctl stop allot.slice")
        quiet = node.await_usage(node.service("quiet", "hold 300"), 300)
        node.service("leak", "leak 0")
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_a_gap_under_one_percent(self):
        self.narrow_gap()
        # The kernel does not throttle in so narrow a gap, so only a slow leak is caught in time.
        self.assert_leak_is_evicted("leak 2 9999 190")

    def test_a_bystander_that_pins_its_cache(self):
        node = self.node
        self.afterwards("rm /data")
        node.shell("truncate -s 250M /data")
        quiet = node.service("quiet", "reread /data 600", "-p MemoryMin=300M")
        eventually(lambda: node.kernel("memory.current", quiet) > 250 * MiB)
        node.service("leak", "leak 0")
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_with_swap_on(self):
        self.swap_on()
        for settings in SMALL, SMALL + "workloadSwap: unlimited":
            self.configure(settings)
            self.assert_leak_is_evicted("leak 0", requests=False)

    def test_under_the_default_settings_with_the_whole_machine_nearly_full(self):
        self.configure("")
        node = self.node
        node.shell(
            "systemd-run --wait sh -c 'cat /usr/lib/x86_64-linux-gnu/*.so* /usr/bin/* >/dev/null; true'"
        )
        size = int(node.allocatable() * 0.7 / MiB)
        quiet = node.await_usage(node.service("quiet", f"hold {size}"), size)
        node.await_death(node.service("leak", "leak 0"))
        self.assert_only_evicted(["t-leak.service"], spared=[quiet])

    def test_a_foreground_run_prints_why_it_was_evicted(self):
        result = self.node.shell("allot run --name greedy hog leak 0", check=False)
        self.assertIn(result.code, (137, -9))
        self.assertRegex(result.err, r"greedy was evicted at 20.*may use 500Mi")

    def test_the_lower_priority_goes_first_and_restart_does_not_bring_it_back(self):
        node = self.node
        low = node.await_usage(node.service("low", "hold 250", "-p Restart=always"), 250)
        high = node.start("high", "leak 100 350", "--priority 10")
        node.await_usage(high, 350)
        self.assert_only_evicted(["t-low.service"], spared=[high])
        self.assertFalse(node.is_alive(low))

    def test_a_real_container(self):
        node = self.node
        quiet = node.await_usage(node.service("quiet", "hold 300"), 300)
        result = node.shell(
            "mkdir -p /tmp/rootfs; cp /usr/local/bin/hog /tmp/rootfs; podman run --rm --network none "
            "--cgroup-parent allot.slice --rootfs /tmp/rootfs /hog leak 50",
            check=False,
        )
        self.assertEqual(result.code, 137, result)
        (victim,) = eventually(node.evicted)
        self.assertRegex(victim, r"libpod-[0-9a-f]+\.scope")
        self.assertTrue(node.is_alive(quiet))

    def test_a_service_inside_a_users_own_manager(self):
        node = self.node
        self.afterwards("systemctl stop user@1000")
        self.configure(SMALL + "workloadSlice: user-1000.slice")
        node.shell("systemctl start user@1000")
        start = "runuser -u tester -- env XDG_RUNTIME_DIR=/run/user/1000 systemd-run --user"
        own = "user.slice/user-1000.slice/user@1000.service"
        node.shell(f"{start} --unit quiet hog hold 300")
        quiet = node.await_usage(f"{own}/app.slice/quiet.service", 300)
        node.shell(f"{start} --unit leak -p Restart=always hog leak 0")
        self.assert_only_evicted(["leak.service"], spared=[quiet, f"{own}/init.scope"])
        self.assertFalse(node.is_alive(f"{own}/app.slice/leak.service"))


class OtherSignals(VmTestCase):
    def free_memory(self):
        return self.node.keyed("/proc/meminfo", "MemAvailable:") // 1024

    def small_disk(self, settings=""):
        """Puts the state directory on a filesystem of 200 MiB and 2,000 inodes."""
        self.afterwards("systemctl stop allotd 'allot-run-*'; umount /var/lib/allot; rm /small")
        self.node.shell(
            "systemctl stop allotd; truncate -s 200M /small; mkfs.ext4 -q -m 0 -N 2000 -O ^has_journal /small; "
            "mount /small /var/lib/allot"
        )
        self.configure(
            SMALL + "evictionHard: {nodefs.available: 40%, nodefs.inodesFree: 30%}\n" + settings
        )

    def test_the_whole_machine_running_short(self):
        self.configure("evictionHard: {memory.available: 300Mi}")
        node = self.node
        system = node.await_usage(node.service("system", "hold 500", slice="system.slice"), 500)
        quiet = node.await_usage(node.start("quiet", "hold 200", "--request memory=220Mi"), 200)
        node.await_death(node.start("leak", "leak 0"))
        self.assert_only_evicted(["leak"], spared=[system, quiet])
        self.assertEqual(node.events("Evicted")[0]["signal"], "memory.available")

    def test_a_soft_threshold_waits_then_sends_sigterm_then_sigkill(self):
        node = self.node
        self.configure(
            f"evictionSoft: {{memory.available: {self.free_memory() - 150}Mi}}\n"
            "evictionSoftGracePeriod: {memory.available: 6s}\nevictionMaxPodGracePeriod: 4\n"
            "evictionPressureTransitionPeriod: 1s"
        )
        job = node.start("job", "stubborn 400")
        node.await_status(lambda now: holds(now, "MemoryPressure"))
        self.assertEqual(node.evicted(), [])
        eventually(node.evicted)
        self.assertTrue(node.is_alive(job))
        node.await_death(job)
        node.await_status(lambda now: not holds(now, "MemoryPressure"))

    def test_minimum_reclaim_keeps_evicting_below_allocatable(self):
        node = self.node
        self.configure(SMALL + "evictionMinimumReclaim: {memory.available: 220Mi}")
        kept = node.await_usage(node.start("kept", "hold 200", "--request memory=220Mi"), 200)
        node.await_usage(node.start("second", "hold 150", "--priority 1"), 150)
        node.start("first", "leak 60")
        self.assert_only_evicted(["first", "second"], spared=[kept])

    def test_the_whole_machine_running_out_of_pids(self):
        node = self.node
        free = amount(node.status()["capacity"]["pid"]) - int(
            node.read("/proc/loadavg").split()[3].split("/")[1]
        )
        self.configure(f"preset: none\nevictionHard: {{pid.available: {free - 60}}}")
        quiet = node.start("quiet", "hold 10")
        node.await_death(node.start("bomb", "bomb"))
        self.assert_only_evicted(["bomb"], spared=[quiet])
        self.assertEqual(node.events("Evicted")[0]["signal"], "pid.available")

    def test_the_doctor_finds_a_second_oom_daemon(self):
        self.afterwards("systemctl stop earlyoom")
        self.node.shell("systemctl start earlyoom")
        findings = self.node.shell("allot doctor -o json").json()["items"]
        self.assertIn("sudo systemctl mask --now earlyoom", [one["remedy"] for one in findings])

    def test_thrashing_near_allocatable_is_evicted(self):
        node = self.node
        self.configure(SMALL + "evictionStallThreshold: 10%\nevictionStallPeriod: 3s")
        quiet = node.await_usage(node.start("quiet", "hold 250", "--request memory=260Mi"), 250)
        node.await_death(thrasher(self, 235), 120)
        self.assert_only_evicted(["t-thrasher.service"], spared=[quiet])
        self.assertEqual(node.events("Evicted")[0]["signal"], "memory.stall")

    def test_a_stall_is_not_blamed_on_a_quiet_job_without_a_request(self):
        node = self.node
        self.configure(
            "allocatable: {memory: 200Mi}\nevictionStallThreshold: 3%\nevictionStallPeriod: 3s"
        )
        quiet = node.await_usage(node.service("quiet", "hold 186"), 186)
        node.await_death(thrasher(self, 1), 120)
        self.assert_only_evicted(["t-thrasher.service"], spared=[quiet])

    def test_a_disk_filler_and_an_inode_filler(self):
        node = self.node
        self.small_disk("evictionPressureTransitionPeriod: 1s")
        quiet = node.start("quiet", "fill 60", "--request ephemeral-storage=70Mi")
        node.await_status(lambda now: now["usage"]["ephemeral-storage"] == "60Mi")
        node.await_death(node.start("filler", "fill 100"))
        node.await_death(node.start("litter", "litter 1800", "--wait-for-room"))
        self.assert_only_evicted(["filler", "litter"], spared=[quiet])
        eventually(lambda: len(node.shell("ls /var/lib/allot/scratch").out.split()) == 1)

    def test_a_limit_on_scratch_space(self):
        self.node.await_death(
            self.node.start("filler", "fill 50", "--limit ephemeral-storage=20Mi")
        )
        self.assert_only_evicted(["filler"])

    def test_a_disk_filled_from_outside_kills_nobody_and_names_the_file(self):
        node = self.node
        self.small_disk()
        quiet = node.start("quiet", "fill 40")
        node.await_status(lambda now: now["usage"]["ephemeral-storage"] == "40Mi")
        node.shell("fallocate -l 100M /var/lib/allot/intruder")
        self.assertIn("intruder", eventually(node.events)[0]["message"])
        self.assertEqual(node.shell("allot run true", check=False).code, 75)
        self.assert_only_evicted([], spared=[quiet])

    def test_a_leak_outside_the_slice_kills_nobody_and_is_named(self):
        node = self.node
        self.configure(f"evictionHard: {{memory.available: {self.free_memory() - 500}Mi}}")
        quiet = node.await_usage(node.start("quiet", "hold 250"), 250)
        node.await_usage(node.service("outsider", "leak 100 420", slice="system.slice"), 420)
        self.assertIn("t-outsider.service", eventually(node.events)[0]["message"])
        node.await_status(lambda now: "t-outsider" in condition(now, "MemoryPressure")["message"])
        self.assert_only_evicted([], spared=[quiet])
        findings = node.shell("allot doctor -o json").json()["items"]
        warned = {one["check"]: one["message"] for one in findings if one["result"] == "warning"}
        self.assertIn("t-outsider.service", warned["outside-work"])
        self.assertIn("reservation", warned)


class NoNeedlessKill(VmTestCase):
    def test_page_cache(self):
        node = self.node
        self.afterwards("rm /data")
        quiet = node.await_usage(node.start("quiet", "hold 300"), 300)
        node.shell(
            "allot run dd if=/dev/zero of=/data bs=1M count=400; allot run hog reread /data 8"
        )
        self.assertGreater(node.keyed(f"{CGROUPS}/allot.slice/memory.events", "high"), 100)
        self.assert_only_evicted([], spared=[quiet])
        self.assertFalse(holds(node.status(), "MemoryPressure"))

    def test_thrashing_against_its_own_limit(self):
        node = self.node
        self.configure(SMALL + "evictionStallThreshold: 5%\nevictionStallPeriod: 2s")
        quiet = node.await_usage(node.start("quiet", "hold 430"), 430)
        own = thrasher(self, 30, "-p MemoryMax=43M")

        def stall():
            return float(node.kernel("memory.pressure", own).split("full avg10=")[1].split()[0])

        eventually(lambda: stall() > 8)
        time.sleep(4)
        self.assert_only_evicted([], spared=[quiet, own])

    def orphan_tmpfs(self, blocks):
        node = self.node
        self.afterwards("rm -f /dev/shm/orphan")
        quiet = node.await_usage(node.start("quiet", "hold 30"), 30)
        node.shell(
            f"allot run --name writer dd if=/dev/zero of=/dev/shm/orphan {blocks}", check=False
        )
        self.assertIn("/dev/shm/orphan", eventually(lambda: node.events("Shortage"))[0]["message"])
        self.assert_only_evicted(["writer"], spared=[quiet])
        (shortage,) = node.events("Shortage")
        return shortage

    def test_orphaned_tmpfs_is_named(self):
        self.orphan_tmpfs("bs=1M count=550")

    def test_orphaned_tmpfs_is_named_even_if_the_eviction_clears_the_threshold(self):
        self.assertIn("freed little", self.orphan_tmpfs("bs=50M count=11")["message"])

    def test_a_critical_workload_is_spared_and_memory_high_is_lifted(self):
        node = self.node
        vital = node.await_usage(node.start("vital", "hold 560", "--priority critical"), 560)
        self.assertEqual(node.kernel("memory.high"), "max")
        self.assert_only_evicted([], spared=[vital])
        node.shell("allot stop vital")
        node.await_kernel("memory.high", 500 * MiB)

    def test_a_dry_run(self):
        self.configure(SMALL + "evictionDryRun: true")
        job = self.node.await_usage(self.node.start("job", "hold 560"), 560)
        self.assertEqual(eventually(self.node.events)[0]["type"], "WouldEvict")
        self.assert_only_evicted([], spared=[job])
