import time

from tests.harness.processes import amount, eventually
from tests.vm.kubelet import CONFIG, NAME, Kubelet
from tests.vm.node import SETTINGS, VmTestCase


class BesideKubelet(VmTestCase):
    def test_allocatable_matches_kubelets_and_neither_overwrites_the_other(self):
        node = self.node
        kubelet = Kubelet(node)
        self.addCleanup(kubelet.stop)
        self.afterwards("echo 0 >/proc/sys/vm/nr_hugepages")
        node.write("/proc/sys/vm/nr_hugepages", "8")
        theirs = kubelet.start(
            systemReserved={"cpu": "150m", "memory": "100M", "ephemeral-storage": "1Gi"},
            kubeReserved={"cpu": "0.1", "memory": "0.125Gi"},
            evictionHard={"memory.available": "7.3%", "nodefs.available": "11%"},
            podsPerCore=20,
        )
        node.write(SETTINGS, f"{node.read(CONFIG)}\n---\nkubeconfig: /etc/allot/beside\n")
        node.shell("systemctl reload allotd")
        node.await_reason("Enforced", "KubeletRunning")
        ours = node.status()["allocatable"]
        del ours["pid"]
        self.assertEqual(
            {name: amount(ours[name]) for name in ours},
            {name: amount(theirs[name]) for name in theirs},
        )
        node.await_kernel("memory.max", "max")

        def shown():
            return kubelet.cluster.allocatable(NAME)

        node.shell("allot set --allocatable cpu=1")
        eventually(lambda: shown().get("allot.local/millicpu") == "1k")
        time.sleep(12)  # kubelet reports every 10 s
        self.assertEqual((shown()["cpu"], shown()["allot.local/millicpu"]), ("1750m", "1k"))

        refused = node.shell("allot explain --workload-slice kubepods.slice", check=False)
        self.assertIn("belongs to the running kubelet", refused.err)
