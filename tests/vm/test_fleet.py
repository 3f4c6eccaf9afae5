import tempfile
import time
from pathlib import Path

from tests.harness.hub import Hub, config, decisions, readiness, workload
from tests.harness.processes import MiB, eventually, holds
from tests.vm.node import Node, VmTestCase, upload_package


def service(name, replicas, hog, **fields):
    requests = {"cpu": "100m", "memory": "30Mi"}
    command = ["/usr/local/bin/hog", *hog.split()]
    return workload(name, replicas, command=command, requests=requests) | fields


def units(node, name):
    listed = node.shell(f"systemctl list-units --plain --no-legend 'allot-run-{name}.*'").out
    return sorted(line.split()[0] for line in listed.splitlines())


class InAFleet(VmTestCase):
    hub_flags = ()

    def setUp(self):
        super().setUp()
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.hub = Hub(folder / "hub", self.hub_flags).start()
        self.addCleanup(self.hub.stop)
        self.afterwards("allot leave")
        self.name = self.join(self.node)

    def join(self, node):
        node.share_port(self.hub.port)
        node.write("/root/token", self.hub.token())
        node.shell(f"allot join {self.hub.address} --token-file /root/token")
        return node.status()["name"]


class Settings(InAFleet):
    settings = ""

    def test_a_config_moves_the_kernels_limit_and_outlasts_the_hub_and_a_reboot(self):
        self.hub.apply(
            config("small", {"allocatable": {"memory": "400Mi"}}), service("web", 1, "hold 10")
        )
        self.node.await_kernel("memory.max", 500 * MiB)
        self.hub.settled("web")
        self.hub.stop()
        self.node.reboot()
        self.oom_kills = 0
        self.node.await_kernel("memory.high", 400 * MiB)
        self.assertEqual(self.node.kernel("memory.max"), 500 * MiB)
        eventually(lambda: self.node.is_alive("allot.slice/allot-run-web.1.service"))
        # Without this watch, a replica that ends would go unnoticed until the next pass.
        folder = int(self.node.shell("stat -c %i /run/systemd/transient").out)
        watches = f"cat /proc/{self.node.agent()}/fdinfo/*"
        eventually(lambda: f" ino:{folder:x} " in self.node.shell(watches, check=False).out)


class Replicas(InAFleet):
    def test_replicas_are_unprivileged_services_in_their_tenants_slice(self):
        node, slice = self.node, "allot.slice/allot-tenant_shop.slice"
        script = 'echo "$(id -u) $GREETING $0" >/var/tmp/out; exec sleep 999'
        web = service("web", 2, "", tenant="shop", environment={"GREETING": "$HOME %n"})
        web["command"] = ["/bin/sh", "-c", script, "$1 %i"]
        self.hub.apply({"kind": "Tenant", "name": "shop", "hard": {"cpu": 1}}, web)
        self.assertEqual(self.hub.settled("web")["ready"], 2)
        cgroup = f"{slice}/allot-run-web.1.service"
        eventually(
            lambda: node.read(f"/proc/{node.kernel('cgroup.procs', cgroup)}/comm") == "sleep\n"
        )
        pid = node.kernel("cgroup.procs", cgroup)
        user, output = node.read(f"/proc/{pid}/root/tmp/out").split(" ", 1)
        self.assertEqual((int(user) > 60_000, output), (True, "$HOME %n $1 %i\n"))
        node.await_kernel("cpu.weight", 20, slice)

        # Only an edit replaces a replica that is well, and one that ends comes back.
        other = "--run-dir /run/other --state-dir /run/other --enforce-node-allocatable none"
        node.shell(
            f"allotd {other} & until allot ps --run-dir /run/other; do sleep 1; done; "
            "sleep 3; kill $!; wait"  # the sleep is for a needless stop to show
        )
        node.shell("systemctl daemon-reload; systemctl restart allotd")
        self.assertEqual(node.shell("systemctl show -P LoadState allot-run-web.1").out, "loaded\n")
        self.hub.do("scale", "web", "--replicas", 3)
        self.hub.until("workload", "web", lambda one: one["ready"] == 3)
        node.await_kernel("cpu.weight", 30, slice)
        self.assertEqual(node.kernel("cgroup.procs", cgroup), pid)
        node.kill(pid, 9)
        eventually(lambda: node.kernel("cgroup.procs", cgroup) not in (pid, None, ""))
        self.assertEqual(node.shell("allot run --request memory=450Mi true", check=False).code, 75)

        self.hub.apply(service("admin", 1, "hold 10", user="root"))
        self.assertIn("replicaUsers", self.hub.items("workloads")["admin"]["reason"])
        node.reload(self.settings + "replicaUsers: [root]")
        self.hub.until("workload", "admin", lambda one: one["ready"] == 1)
        self.hub.do("delete", "workload", "web", "admin")
        eventually(lambda: units(node, "*") == [])

    def test_a_rolling_update_halts_when_the_new_replicas_fail(self):
        self.hub.apply(service("web", 3, "hold 10", readyAfter="5s"))
        self.hub.settled("web")
        self.hub.apply(service("web", 3, "", command=["/bin/false"], readyAfter="5s"))
        self.hub.until("workload", "web", lambda one: one["state"] == "Halted")
        time.sleep(6)
        self.assertEqual(self.hub.items("workloads")["web"]["ready"], 2)
        self.hub.apply(service("web", 3, "", command=["/no/such"]))
        self.hub.until("workload", "web", lambda one: 'no program "/no/such"' in one["message"])
        self.hub.apply(service("web", 3, "", command=["sleep", "999"]))
        self.hub.until(
            "workload", "web", lambda one: (one["state"], one["ready"]) == ("Complete", 3)
        )
        eventually(lambda: self.node.shell("pgrep -c hog", check=False).out == "0\n")


class TwoMachines(InAFleet):
    hub_flags = "--heartbeat", "5s", "--lost-after", "15s"

    def test_replicas_leave_a_machine_that_evicts_them_or_is_lost(self):
        other = Node(memory_mib=768)
        self.addCleanup(other.close)
        other.install()
        other.restart("nodeName: other")
        self.join(other)
        self.hub.apply(service("web", 2, "hold 10"))
        self.assertEqual(decisions(self.hub.settled("web")), {self.name: 1, "other": 1})
        self.assertEqual(len(units(other, "web")), 1)

        other.monitor("stop")
        self.hub.until("node", "other", lambda node: readiness(node) == "Lost")
        self.assertEqual(decisions(self.hub.settled("web")), {self.name: 2})
        self.assertEqual(len(units(self.node, "web")), 2)
        other.monitor("cont")
        eventually(lambda: units(other, "web") == [], 90, every=1)

        self.hub.do("cordon", "other")
        self.hub.apply(service("leak", 1, "leak 0"))
        self.assert_only_evicted(["leak.1"], spared=["allot.slice/allot-run-web.1.service"])
        self.hub.until("workload", "leak", lambda one: "evicted" in one["reason"])
        self.hub.apply(service("leak", 1, "hold 10"))
        self.hub.do("uncordon", "other")
        self.assertEqual(decisions(self.hub.settled("leak")), {"other": 1})


class HubPackage(VmTestCase):
    def test_the_hub_runs_unprivileged_with_no_set_up(self):
        node = self.node
        self.afterwards("allot leave; dpkg --purge allot-hub")
        node.shell(f"dpkg -i {upload_package(node, 'allot-hub')}")
        self.assertNotEqual(node.shell("ps -o uid= -C allot-hub").out.strip(), "0")
        for unit, worst in ("allot-hub", 15), ("allotd", 35):  # in tenths of an exposure level
            node.shell(f"systemd-analyze security --threshold {worst} {unit}")
        node.shell("allot token create | allot join 127.0.0.1:7443 --token-file -")
        node.shell("allot-hub backup /root/backup; systemctl stop allot-hub")
        node.shell("rm /var/lib/allot-hub/hub.db*; allot-hub restore /root/backup")
        node.shell("systemctl start allot-hub")
        eventually(lambda: holds(node.shell("allot get nodes -o json").json()["items"][0], "Ready"))
