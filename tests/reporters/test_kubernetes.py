"""The Kubernetes reporter, with only the shipped RBAC."""

import base64
import json
import os
import threading
import time
from unittest import mock

from tests.harness.agent import WithFolder, write
from tests.harness.kubernetes import shared_cluster
from tests.harness.processes import condition, eventually, holds, run
from tests.harness.web import serving

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
MERGE = "application/merge-patch+json"


class RealServer(WithFolder):
    def setUp(self):
        super().setUp()
        self.cluster = shared_cluster()
        self.name = self.id().split(".")[-1].replace("_", "-")[:50].strip("-")
        self.path = f"/api/v1/nodes/{self.name}"
        self.addCleanup(self.cluster.call, "DELETE", self.path)

    def reporting(self, *flags, user=None, **cluster):
        text = self.cluster.kubeconfig(user or {"token": "own-s3cret"}, **cluster)
        kubeconfig = write(self.folder / "kubeconfig", text)
        return self.agent("--kubeconfig", kubeconfig, "--node-name", self.name, *flags)

    def await_shown(self, resource, quantity):
        eventually(lambda: self.cluster.allocatable(self.name).get(resource) == quantity)

    def test_its_own_node_is_created_updated_and_recreated(self):
        agent = self.reporting("--kube-own-node", "--node-labels", "zone=a")
        agent.await_condition("KubernetesReported", "")
        node = self.cluster.node(self.name)
        self.assertEqual(node["status"]["capacity"]["memory"], "16Gi")
        self.assertEqual(node["metadata"]["labels"], {"zone": "a"})
        self.assertEqual([taint["effect"] for taint in node["spec"]["taints"]], ["NoSchedule"])
        self.assertTrue(holds(node["status"], "Ready"))
        renewed = self.cluster.call("GET", f"{LEASES}/{self.name}")["spec"]["renewTime"]

        agent.allot("set", "--allocatable", "cpu=1500m,example.com/gpu=1000")
        self.await_shown("cpu", "1500m")
        self.await_shown("example.com/gpu", "1k")
        agent.allot("unset")
        self.await_shown("example.com/gpu", None)
        self.cluster.call("DELETE", self.path)
        self.await_shown("cpu", "7820m")
        eventually(
            lambda: self.cluster.call("GET", f"{LEASES}/{self.name}")["spec"]["renewTime"] > renewed
        )

        agent.stop()
        status = self.cluster.node(self.name)["status"]
        self.assertEqual(condition(status, "Ready")["reason"], "AgentStopped")
        self.assertEqual(status["allocatable"]["allot.local/idle-memory"], "0")

    def test_turning_the_reporter_off_zeroes_idle_memory(self):
        kubeconfig = write(
            self.folder / "kubeconfig", self.cluster.kubeconfig({"token": "own-s3cret"})
        )
        agent = self.agent("--node-name", self.name)
        agent.reload(f"kubeconfig: {kubeconfig}\nkubeOwnNode: true")
        self.await_shown("allot.local/idle-memory", "10560Mi")
        agent.reload("")
        self.await_shown("allot.local/idle-memory", "0")

    def test_it_never_takes_over_a_node_that_it_did_not_create(self):
        before = self.cluster.call("POST", "/api/v1/nodes", {"metadata": {"name": self.name}})
        self.reporting("--kube-own-node").await_condition(
            "KubernetesReported", "Failing", "not created by"
        )
        self.assertEqual(self.cluster.node(self.name), before)

    def test_by_default_it_adds_only_its_own_resources_and_restores_them(self):
        agent = self.reporting(
            "--kube-resource-prefix", "example.com", user={"token": "beside-s3cret"}
        )
        agent.await_condition("KubernetesReported", "Failing", "no Node")
        self.cluster.call(
            "POST",
            "/api/v1/nodes",
            {"metadata": {"name": self.name}, "status": {"capacity": {"cpu": "3"}}},
        )
        # 16Gi, less 4Gi in use and a tenth.
        self.await_shown("example.com/idle-memory", "10560Mi")
        self.await_shown("example.com/idle-millicpu", "7200")
        status = self.cluster.node(self.name)["status"]
        self.assertEqual(status["capacity"], status["allocatable"])
        self.assertEqual(status["capacity"]["cpu"], "3")

        gone = {"example.com/millicpu": None}
        self.assertTrue(
            self.cluster.call(
                "PATCH",
                f"{self.path}/status",
                {"status": {"capacity": gone, "allocatable": gone}},
                MERGE,
            )
        )
        self.await_shown("example.com/millicpu", "7820")

    def test_the_scheduler_respects_allocatable(self):
        agent = self.reporting("--kube-own-node", "--allocatable", "memory=1Gi")
        self.cluster.start_scheduler()
        self.addCleanup(self.cluster.stop, "kube-scheduler")
        pods = "/api/v1/namespaces/default/pods"
        container = {"name": "c", "image": "none", "resources": {"requests": {"memory": "2Gi"}}}
        spec = {
            "containers": [container],
            "tolerations": [{"key": "allot.local/no-kubelet", "operator": "Exists"}],
        }
        self.await_shown("memory", "1Gi")
        self.cluster.call("POST", pods, {"metadata": {"name": "big"}, "spec": spec})
        eventually(
            lambda: "Insufficient memory" in json.dumps(self.cluster.call("GET", f"{pods}/big"))
        )
        agent.allot("set", "--allocatable", "memory=3Gi")
        eventually(
            lambda: self.cluster.call("GET", f"{pods}/big")["spec"].get("nodeName") == self.name
        )

    def test_a_client_certificate_and_a_restart_of_the_server(self):
        key = base64.b64encode((self.cluster.folder / "own.key").read_bytes()).decode()
        user = {"client-certificate": str(self.cluster.folder / "own.crt"), "client-key-data": key}
        agent = self.reporting("--kube-own-node", user=user)
        agent.await_condition("KubernetesReported", "")
        self.cluster.stop("kube-apiserver")
        for cpu in "1", "2":
            self.assertEqual(agent.allot("set", "--allocatable", f"cpu={cpu}").code, 0)
        agent.await_condition("KubernetesReported", "Failing", "cannot reach")
        self.cluster.start_server()
        self.await_shown("cpu", "2")

    def test_a_token_file_may_rotate_and_is_never_logged(self):
        token = write(self.folder / "token", "stale-s3cret\n")
        agent = self.reporting("--kube-own-node", user={"tokenFile": "token"})
        agent.await_condition("KubernetesReported", "Failing", "401")
        write(token, "own-s3cret\r\n")
        agent.await_condition("KubernetesReported", "")
        self.assertNotIn("s3cret", agent.log.read_text())

    def test_a_server_that_the_authority_did_not_sign_is_refused(self):
        wrong = {"certificate-authority": str(self.cluster.folder / "ca.crt")}
        self.reporting("--kube-own-node", **wrong).await_condition(
            "KubernetesReported", "Failing", "certificate"
        )
        self.assertIsNone(self.cluster.node(self.name))


class FaultyServer(WithFolder):
    def kubeconfig(self, cluster, user="token: s3cret"):
        return write(
            self.folder / "kubeconfig",
            "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
            f"clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]\n",
        )

    def test_refusals_are_retried_no_sooner_than_asked(self):
        times = []
        self.enterContext(mock.patch.dict(os.environ, http_proxy="http://127.0.0.1:1", no_proxy=""))

        def answer(request):
            times.append(time.monotonic())
            echo = json.dumps({"message": request.headers["Authorization"]})
            return (
                (429, echo, ("Retry-After", 3))
                if len(times) == 1
                else ([409, 503][len(times) % 2], "<html>")
            )

        with serving(answer) as address:
            agent = self.agent("--kubeconfig", self.kubeconfig(f"server: 'http://{address}'"))
            for cpu in range(1, 6):
                agent.allot("set", "--allocatable", f"cpu={cpu}")
            agent.await_condition("KubernetesReported", "Failing", "503")
        self.assertGreater(times[1] - times[0], 3)
        self.assertGreater(times[2] - times[1], 1)
        self.assertNotIn("s3cret", agent.log.read_text())

    def test_a_hanging_server_does_not_block_the_agent(self):
        asked, released = threading.Event(), threading.Event()
        self.addCleanup(released.set)
        with serving(lambda _: (asked.set(), released.wait()) and (500, "")) as address:
            agent = self.agent("--kubeconfig", self.kubeconfig(f"server: 'http://{address}'"))
            self.assertTrue(asked.wait(60))
            self.assertEqual(agent.allot("set", "--allocatable", "cpu=1").code, 0)
            self.assertEqual(
                condition(agent.status(), "KubernetesReported")["reason"], "NotTriedYet"
            )
            self.assertEqual(agent.stop(), 0)

    def test_a_bad_kubeconfig_exits_2(self):
        for cluster, user, words in (
            (
                "server: 'https://127.0.0.1:1', insecure-skip-tls-verify: true",
                "token: s3cret",
                "verifies",
            ),
            ("server: 'https://127.0.0.1:1'", "exec: {command: x}", "plugin"),
            ("server: 'https://127.0.0.1:1'", "client-key-data: s3cret!", "base64"),
            ("server: 'https://127.0.0.1:1'", "client-key: s3cret", "readable file"),
        ):
            agent = self.agent("--kubeconfig", self.kubeconfig(cluster, user), start=False)
            result = run(*agent.command)
            self.assertEqual(result.code, 2)
            self.assertIn(words, result.err)
            self.assertNotIn("s3cret", result.err)
