"""Work within allocatable lives on a machine that has been used, and memory is counted rightly."""

from tests.harness.processes import MiB, eventually, holds
from tests.vm.node import CGROUPS, VmTestCase

MIN_FREE = "/proc/sys/vm/min_free_kbytes"


class AllocatableIsThere(VmTestCase):
    settings = ""

    def assert_a_job_gets_nearly_all(self, with_request):
        node = self.node
        self.afterwards("rm -f /warm")
        node.warm_the_systems_cache()
        self.assertGreater(node.kernel("memory.current", "system.slice"), 320 * MiB)
        size = node.allocatable() // MiB - 11
        job = node.start("job", f"hold {size}", f"--request memory={size + 5}Mi" * with_request)
        node.await_usage(job, size)
        node.shell("allot status")
        self.assert_only_evicted([], spared=[job])
        self.assertEqual(node.events(), [])
        self.assertTrue(holds(node.status(), "ReservationSufficient"))
        kept, protected = (
            node.kernel(f"memory.{name}", "system.slice") for name in ("current", "low")
        )
        self.assertGreater(protected, 64 * MiB)
        self.assertGreater(kept, protected * 0.8)
        node.shell("allot stop job")

    def test_with_the_systems_cache_warm(self):
        self.assert_a_job_gets_nearly_all(with_request=True)
        self.assert_a_job_gets_nearly_all(with_request=False)

    def test_with_a_twentieth_of_memory_kept_free(self):
        node = self.node
        self.afterwards(f"echo {node.read(MIN_FREE).strip()} >{MIN_FREE}")
        node.write(MIN_FREE, str(node.keyed("/proc/meminfo", "MemTotal:") // 20))
        self.configure("")
        self.assert_a_job_gets_nearly_all(with_request=False)

    def test_with_swap_on(self):
        self.swap_on()
        self.node.await_usage(self.node.service("system", "hold 60", slice="system.slice"), 60)
        self.assert_a_job_gets_nearly_all(with_request=False)

    def test_a_reservation_that_is_too_small_is_kept_and_reported(self):
        self.configure("preset: none\nsystemReserved: {memory: 50Mi}")
        self.assertEqual(self.node.allocatable(), self.node.capacity() - 150 * MiB)
        message = self.node.await_reason("ReservationSufficient", "ReservationTooSmall")
        self.assertIn("than the 50Mi", message)


class Accounting(VmTestCase):
    settings = "allocatable: {memory: 200Mi}\n"

    def reader(self, flags=""):
        """Holds 150Mi of page cache in a sub-slice."""
        node = self.node
        self.afterwards("systemctl stop allot-db.slice; systemctl revert allot-db.slice; rm /data")
        node.shell(
            "truncate -s 150M /data; systemd-run --collect --unit t-db --slice allot-db.slice "
            f"{flags} sh -c 'cat /data >/dev/null; exec hog'"
        )
        cgroup = "allot.slice/allot-db.slice/t-db.service"
        eventually(lambda: (node.kernel("memory.current", cgroup) or 0) >= 150 * MiB)
        return cgroup

    def test_a_sub_slices_memory_min_does_not_freeze_the_slice(self):
        self.node.shell("systemctl set-property --runtime allot-db.slice MemoryMin=160M")
        reader = self.reader()
        self.node.service("leak", "leak 20")
        self.assert_only_evicted(["t-leak.service"], spared=[reader])
        self.assertEqual(self.node.status()["requested"]["memory"], "160Mi")

    def test_a_memory_min_that_its_slice_does_not_back_pins_nothing(self):
        reader = self.reader("-p MemoryMin=160M")
        job = self.node.await_usage(self.node.service("job", "hold 170"), 170)
        self.assert_only_evicted([], spared=[reader, job])

    def test_a_request_on_a_child_cgroup(self):
        node = self.node
        box = node.service("box", "hold 1", "-p Delegate=yes")
        node.shell(
            f"cd {CGROUPS}/{box}; mkdir container; cat cgroup.procs >container/cgroup.procs; "
            "echo +memory >cgroup.subtree_control; echo 150M >container/memory.low"
        )
        self.assertEqual(node.shell("allot run --request memory=60Mi true", check=False).code, 75)
        node.shell(
            f"chown -R tester {CGROUPS}/{box}/container; allot run --request memory=60Mi true"
        )

    def test_a_sysv_segment_that_a_job_left_is_counted_and_named(self):
        node = self.node
        segment = node.shell("allot run hog segment 120").out.strip()
        self.afterwards("ipcrm --all=shm")
        ask = lambda: node.shell("allot run --request memory=100Mi true", check=False)
        self.assertEqual(ask().code, 75)
        eventually(lambda: f"ipcrm -m {segment}" in ask().err)
        self.assertIn(f"segment {segment}", node.shell("allot status").out)
        node.shell(f"ipcrm -m {segment}")
        self.assertEqual(ask().code, 0)

    def test_pages_in_zswap_count_once(self):
        node = self.node
        self.swap_on()
        self.afterwards("cd /sys/module/zswap/parameters; echo 0 >enabled; systemctl stop 't-*'")
        node.shell("cd /sys/module/zswap/parameters; echo 1 >enabled")
        self.configure(self.settings + "workloadSwap: unlimited")
        # Each page is a third random, so that its compressed copy is large.
        holder = "import os, signal; held = [os.urandom(1400) + bytes(2600) for _ in range(40000)]"
        node.shell(
            "systemd-run --collect --unit t-job --slice allot.slice "
            f"python3 -c '{holder}; signal.pause()'"
        )
        job = node.await_usage("allot.slice/t-job.service", 155)
        node.shell(f"echo 150M >{CGROUPS}/{job}/memory.reclaim", check=False)
        self.assertGreater(node.keyed(f"{CGROUPS}/{job}/memory.stat", "zswap"), 30 * MiB)
        used = node.shell("allot status -o json").json()["usage"]["memory"]
        self.assertIn(int(used.removesuffix("Mi")), range(155, 175))
