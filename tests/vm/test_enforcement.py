"""The limits that allot sets, as read back from the kernel's cgroup files."""

import json
import time

from tests.harness.processes import MiB, amount, condition, eventually, holds
from tests.vm.node import CGROUPS, SETTINGS, VmTestCase

RESERVED = "systemReserved: {cpu: 500m, memory: 400Mi, pid: 2000}\n"


def pages(size):
    return size - size % 4096


class Limits(VmTestCase):
    settings = RESERVED

    def limit(self):
        return pages(amount(self.node.status()["capacity"]["memory"]) - 400 * MiB)

    def tasks(self):
        return amount(self.node.status()["capacity"]["pid"]) - 2000

    def assert_in_force(self):
        node = self.node
        node.await_kernel("memory.max", self.limit())
        node.await_kernel("memory.high", self.limit() - 100 * MiB)
        self.assertEqual(node.kernel("memory.swap.max"), 0)
        self.assertEqual(node.kernel("cpu.weight"), 300)
        self.assertEqual(node.kernel("cpu.max"), "max 100000")
        self.assertEqual(node.kernel("pids.max"), self.tasks())
        eventually(lambda: 32 * MiB < node.kernel("memory.min", "system.slice") < 200 * MiB)
        eventually(lambda: 200 * MiB < node.kernel("memory.low", "system.slice") < 400 * MiB)
        self.assertEqual(node.kernel("memory.max", "system.slice"), "max")
        node.enforced()

    def test_the_limits_are_in_the_kernel_once_the_service_has_started(self):
        self.assertEqual(self.node.kernel("memory.max"), self.limit())
        self.assertEqual(self.node.kernel("memory.high"), self.limit() - 100 * MiB)
        self.assert_in_force()
        self.assertEqual(
            self.node.shell("systemctl show -P NeedDaemonReload allot.slice").out, "no\n"
        )

    def test_they_survive_a_reload_and_reexec_of_systemd_and_a_restart_of_dbus(self):
        self.node.shell("systemctl daemon-reload; systemctl daemon-reexec; systemctl restart dbus")
        self.afterwards("systemctl restart systemd-logind")
        self.assert_in_force()
        self.node.reload("systemReserved: {memory: 500Mi}")
        self.node.await_kernel("memory.max", self.limit() - 100 * MiB)

    def test_a_loosened_limit_is_repaired(self):
        self.node.shell("systemctl set-property --runtime allot.slice MemoryMax=infinity")
        self.node.write(f"{CGROUPS}/allot.slice/pids.max", "max")
        self.node.await_kernel("pids.max", self.tasks())
        self.assert_in_force()
        self.node.await_status(lambda now: now["repairs"] > 0)

    def test_a_bad_reload_keeps_the_last_good_settings(self):
        for settings in "systemReserved: {memory: 500m}", "systemReserved: {memory: 50Gi}":
            self.node.reload(settings)
            self.assertIn("test.yaml:1", self.node.await_reason("SettingsValid", "Refused"))
            self.assert_in_force()
            self.node.write(SETTINGS, RESERVED)
            self.node.shell("systemctl reload allotd")
            self.node.await_reason("SettingsValid", "")

    def test_systemctl_reload_fails_with_the_cause(self):
        self.node.write(SETTINGS, "systemReserved: {memory: 500m}")
        self.assertNotEqual(self.node.shell("systemctl reload allotd", check=False).code, 0)
        eventually(lambda: "test.yaml:1" in self.node.shell("systemctl status allotd").out)
        self.assert_in_force()

    def test_only_what_systemd_has_loaded_is_a_cap(self):
        node = self.node
        drop_in = "/etc/systemd/system/allot.slice.d/50-MemoryMax.conf"
        self.afterwards(f"rm {drop_in}; systemctl daemon-reload")
        allocatable = node.allocatable()
        node.write(drop_in, "[Service]\nMemoryMax=300M\n")
        node.shell("systemctl daemon-reload; allot unset --wait")
        self.assertEqual(node.allocatable(), allocatable)
        node.write(drop_in, "[Slice]\nMemoryMax=300M\n")
        node.shell("allot unset --wait; systemctl restart allotd")
        self.assertEqual(node.allocatable(), allocatable)
        self.assert_in_force()
        node.shell("systemctl daemon-reload")
        node.await_kernel("memory.max", 300 * MiB)
        # allot's runtime drop-in has the same name, and hides it from systemd.
        node.shell("systemctl restart allotd; allot unset --wait")
        self.assertEqual(node.kernel("memory.max"), 300 * MiB)

    def test_a_stricter_value_of_the_administrators_is_obeyed_until_it_is_lifted(self):
        node = self.node
        node.shell("systemctl set-property --runtime allot.slice MemoryMax=600M")
        node.await_status(lambda now: now["allocatable"]["memory"] == "500Mi")
        node.restart("systemReserved: {memory: 1100Mi}")
        self.assertLess(node.kernel("memory.max"), 600 * MiB)
        node.restart(RESERVED)
        self.assertEqual(node.kernel("memory.max"), 600 * MiB)
        self.assertEqual(node.shell("allot set --allocatable memory=700Mi", check=False).code, 2)
        node.shell("systemctl set-property --runtime allot.slice MemoryMax=infinity")
        self.assert_in_force()

    def test_a_cap_in_the_unit_file_binds_though_a_runtime_property_masks_it(self):
        node = self.node
        self.afterwards("rm /etc/systemd/system/allot.slice; systemctl daemon-reload")
        node.write("/etc/systemd/system/allot.slice", "[Slice]\nMemoryMax=700M\nTasksMax=99\n")
        node.shell("systemctl daemon-reload")
        node.await_kernel("memory.max", 700 * MiB)
        node.await_kernel("pids.max", 99)
        explained = node.shell("runuser -u tester -- allot explain -o json").json()
        node.await_status(lambda now: now["allocatable"] == explained["allocatable"])
        node.enforced()

    def test_a_limit_on_the_agent_itself_does_not_shrink_the_node(self):
        before = self.node.status()["capacity"]
        self.afterwards("systemctl revert allotd")
        self.node.shell("systemctl set-property --runtime allotd MemoryMax=100M CPUQuota=50%")
        self.node.restart(RESERVED)
        self.assertEqual(self.node.status()["capacity"], before)

    def test_explicit_allocatable_cpu_sets_a_quota_and_reserved_cpus_are_excluded(self):
        self.node.reload("allocatable: {cpu: 750m, memory: 300Mi}\nreservedSystemCPUs: 0")
        self.node.await_kernel("cpu.max", "75000 100000")
        self.node.await_kernel("cpuset.cpus", 1)
        self.node.await_kernel("memory.max", 400 * MiB)
        ask = "systemctl show -P NeedDaemonReload allot.slice"
        eventually(lambda: self.node.shell(ask).out == "no\n")
        self.node.reload(RESERVED)
        self.node.await_kernel("cpu.max", "max 100000")
        eventually(lambda: self.node.kernel("cpuset.cpus") in ("", None))

    def test_changing_the_workload_slice_lifts_the_old_slices_limits(self):
        self.node.reload(RESERVED + "workloadSlice: machine.slice")
        self.node.await_kernel("memory.max", self.limit(), "machine.slice")
        self.node.await_kernel("memory.max", "max")
        self.node.await_kernel("memory.high", "max")
        self.node.await_kernel("memory.swap.max", "max", "machine.slice")
        self.node.enforced()

    def test_turning_enforcement_off_restores_what_the_administrator_had(self):
        node = self.node
        self.afterwards("systemctl revert allot.slice")
        node.shell("systemctl set-property allot.slice TasksMax=777")
        node.reload("enforceNodeAllocatable: [none]")
        node.await_reason("Enforced", "ReportOnly")
        node.await_kernel("memory.max", "max")
        node.await_kernel("memory.min", 0, "system.slice")
        eventually(lambda: not node.exists("/run/systemd/generator.late/allot.slice.d"))
        self.assertEqual(node.kernel("pids.max"), 777)
        eventually(lambda: not node.exists("/run/systemd/system.control/allot.slice.d"))

    def test_a_limit_on_the_system_is_set_only_when_asked_for_and_kills_nothing(self):
        self.node.reload(
            "systemReserved: {memory: 16Mi}\nsystemReservedCgroup: /system\n"
            "enforceNodeAllocatable: [pods, system-reserved]"
        )
        self.assertIn("/system.slice", self.node.await_reason("Enforced", "Shrinking"))
        self.node.reload(RESERVED)
        self.node.await_kernel("memory.max", "max", "system.slice")

    def test_capacity_follows_a_cpu_going_offline(self):
        self.afterwards("echo 1 >/sys/devices/system/cpu/cpu1/online")
        self.node.write("/sys/devices/system/cpu/cpu1/online", "0")
        self.node.await_status(lambda now: now["allocatable"]["cpu"] == "500m")
        self.node.await_kernel("cpu.weight", 100)

    def test_hugepages_are_subtracted_from_memory_max(self):
        self.afterwards("echo 0 >/proc/sys/vm/nr_hugepages")
        self.node.write("/proc/sys/vm/nr_hugepages", "16")
        status = self.node.shell("allot status -o json").json()
        self.assertEqual(status["allocatable"]["hugepages-2Mi"], "32Mi")
        self.node.await_kernel("memory.max", self.limit() - 32 * MiB)

    def test_any_user_sees_the_status_and_how_to_fill_the_empty_slice(self):
        text = self.node.shell("runuser -u tester -- allot status").out
        for words in "Nothing is confined yet", "Slice=allot.slice", "Docker", "user.slice":
            self.assertIn(words, text)
        self.assertEqual(self.node.shell("stat -c %a /run/allot/allotd.sock").out, "600\n")

    def test_reset_removes_everything_and_stops_no_workload(self):
        node = self.node
        job = node.start("job", "hold 20")
        node.shell("allot reset")
        for name in "memory.max", "memory.high", "memory.swap.max", "pids.max":
            self.assertEqual(node.kernel(name), "max")
        self.assertEqual(node.kernel("memory.min", "system.slice"), 0)
        self.assertEqual(node.shell("systemctl show -P DropInPaths allot.slice").out, "\n")
        self.assertEqual(node.shell("ls /etc/allot/last-limits").out, "")
        self.assertTrue(node.is_alive(job))


class TheSystemKeepsItsShare(VmTestCase):
    settings = "systemReserved: {cpu: 1, memory: 900Mi, pid: 1000}\nallocatable: {pid: 150}\n"

    def test_against_spinners(self):
        system = self.node.service("system", "spin 2", slice="system.slice")
        self.node.start("spinners", "spin 8")
        time.sleep(2)

        def spent():
            return [
                self.node.keyed(f"{CGROUPS}/{cgroup}/cpu.stat", "usage_usec")
                for cgroup in ("system.slice", "allot.slice")
            ]

        before = spent()
        time.sleep(5)
        ours, theirs = (after - start for after, start in zip(spent(), before))
        self.assertGreater(ours / (ours + theirs), 0.44)
        self.assertTrue(self.node.is_alive(system))

    def test_against_a_memory_hog_and_a_fork_bomb(self):
        node = self.node
        system = node.await_usage(node.service("system", "hold 400", slice="system.slice"), 400)
        quiet = node.start("quiet", "hold 10")
        node.await_death(node.service("hog", "leak 0"))
        bomb = node.service("bomb", "bomb")
        eventually(lambda: node.keyed(f"{CGROUPS}/{bomb}/pids.events", "max") > 0)
        self.assertLessEqual(node.kernel("pids.current"), 150)
        node.shell("systemd-run --wait true")
        self.assert_only_evicted(["t-hog.service", "t-bomb.service"], spared=[system, quiet])
        self.assertTrue(holds(node.status(), "PIDPressure"))


class Lifecycle(VmTestCase):
    settings = ""

    def test_the_package_enforces_the_general_preset(self):
        status = self.node.enforced()
        capacity = amount(status["capacity"]["memory"])
        reserved = min(256 * MiB + capacity * 3 // 100, capacity // 4)
        self.assertEqual(self.node.kernel("memory.max"), pages(capacity - reserved))
        self.assertEqual(status["allocatable"]["cpu"], "1880m")

    def test_stopping_and_upgrading_keep_the_limits_and_removal_lifts_them(self):
        node = self.node
        job = node.start("job", "hold 20")
        limit = node.kernel("memory.max")
        node.shell("systemctl stop allotd")
        self.assertEqual((node.kernel("memory.max"), node.kernel("memory.high")), (limit, "max"))
        self.assertEqual(condition(node.status(), "Ready")["reason"], "AgentStopped")
        node.shell("systemctl start allotd; dpkg -i /root/allot.deb")
        self.assertEqual(node.kernel("memory.max"), limit)
        self.assertEqual([one["name"] for one in node.enforced()["workloads"]], ["job"])

        self.afterwards("dpkg -i /root/allot.deb")
        node.shell("dpkg -r allot")
        self.assertEqual(node.kernel("memory.max"), "max")
        self.assertEqual(node.kernel("memory.min", "system.slice"), 0)
        self.assertTrue(node.is_alive(job))

    def test_memory_hotplug_and_a_reboot_with_a_file_gone_bad(self):
        node = self.node
        limit = node.kernel("memory.max")
        node.monitor("object-add", **{"qom-type": "memory-backend-ram"}, id="more", size=256 * MiB)
        node.monitor("device_add", driver="pc-dimm", id="dimm", memdev="more")
        blocks = "/sys/devices/system/memory/memory*/state"
        eventually(lambda: "offline" in node.shell(f"cat {blocks}").out)
        node.shell(
            f"for block in $(grep -l offline {blocks}); do echo online_movable >$block; done"
        )
        eventually(lambda: node.kernel("memory.max") > limit + 200 * MiB)
        node.monitor("device_del", id="dimm")
        node.await_kernel("memory.max", limit)

        # With allotd held back, only the generator can have set what this unit sees.
        node.shell("allot set --allocatable memory=345Mi --wait")
        node.write(
            "/etc/systemd/system/t-early.service",
            "[Unit]\nDefaultDependencies=no\nBefore=allotd.service\n"
            "[Service]\nType=oneshot\nSlice=allot.slice\nStandardOutput=file:/run/early\n"
            f"ExecStart=cat {CGROUPS}/allot.slice/memory.max {CGROUPS}/allot.slice/memory.high\n"
            "[Install]\nWantedBy=sysinit.target\n",
        )
        self.afterwards("systemctl disable t-early")
        node.shell("systemctl enable t-early")
        eventually(lambda: str(445 * MiB) in node.read("/etc/allot/last-limits/allot.slice"))
        node.write(SETTINGS, "systemReserved: [")
        node.reboot()
        self.oom_kills = 0
        self.assertEqual(node.read("/run/early").split(), [str(445 * MiB), "max"])
        self.assertEqual(node.enforced()["allocatable"]["memory"], "345Mi")
        self.assertIn("test.yaml", node.await_reason("SettingsValid", "Refused"))
        # allot's own boot limits are not taken for the administrator's.
        node.shell("allot unset --wait")
        self.assertGreater(node.kernel("memory.max"), 1000 * MiB)
        log = node.shell("journalctl -b -o json ALLOT_EVENT=LimitsSet").out.splitlines()
        self.assertIn("allot.slice", [json.loads(line)["ALLOT_UNIT"] for line in log])
