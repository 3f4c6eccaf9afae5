import json
import signal
import socket
import ssl
import stat
import time

from tests.harness.agent import write
from tests.harness.hub import Client, WithFleet, config, readiness, workload
from tests.harness.kubernetes import openssl
from tests.harness.processes import condition, eventually, holds


def credentials(agent):
    return json.loads((agent.state_dir / "membership.json").read_text())["context"]


class Joining(WithFleet):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub()

    def test_a_node_joins_reports_and_is_not_ready_without_heartbeats(self):
        agent = self.join(self.hub, "n1", "--node-labels", "zone=a", "--reserved", "cpu=1")
        node = self.hub.items("nodes")["n1"]
        self.assertEqual((node["labels"], node["allocatable"]["cpu"]), ({"zone": "a"}, "7"))
        agent.allot("set", "--allocatable", "cpu=3")
        self.hub.until("node", "n1", lambda node: node["allocatable"]["cpu"] == "3")
        self.assertRegex(self.hub.do("get", "nodes"), r"\nn1 +Ready")
        self.assertIn("zone=a", self.hub.do("describe", "node", "n1"))
        agent.process.send_signal(signal.SIGSTOP)
        self.hub.until("node", "n1", lambda node: readiness(node) == "Silent")
        agent.process.send_signal(signal.SIGCONT)
        self.hub.until("node", "n1", lambda node: holds(node, "Ready"))

    def test_keys_are_for_their_owner_only(self):
        agent = self.join(self.hub, "n1")
        for path in [
            agent.state_dir / "membership.json",
            self.hub.folder,
            *self.hub.folder.iterdir(),
        ]:
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)

    def test_a_node_joins_by_its_settings_alone(self):
        token = write(self.folder / "token", "\ufeff" + self.hub.token() + "\r\n")
        self.machine("n1", "--hub", self.hub.address, "--join-token-file", token)
        eventually(lambda: "n1" in self.hub.items("nodes"))
        self.hub.until("node", "n1", lambda node: holds(node, "Ready"))

    def test_a_forged_expired_or_revoked_token_is_refused(self):
        agent = self.machine("n1")
        good, revoked, brief = self.hub.token(), self.hub.token(), self.hub.token("--ttl", "1s")
        self.hub.do("token", "revoke", revoked)
        forged = good[:-1] + ("0" if good[-1] != "0" else "1")
        time.sleep(1.1)
        for token in forged, revoked, brief:
            result = self.try_join(agent, self.hub.address, token)
            self.assert_refused(result, 1, "wrong, expired or revoked")
        cut = self.try_join(agent, self.hub.address, good[:-5])
        self.assertEqual(cut.code, 2)
        self.assertNotIn(good[-20:-5], cut.err)
        self.assertEqual(self.hub.items("nodes"), {})
        self.assertEqual(self.try_join(agent, self.hub.address, good).code, 0)

    def test_the_token_is_not_sent_to_another_hub(self):
        other = self.start_hub(name="other")
        result = self.try_join(self.machine("n1"), other.address, self.hub.token())
        self.assert_refused(result, 1, "the token was not sent")

    def test_a_node_leaves_one_fleet_before_it_joins_another(self):
        agent, other = self.join(self.hub, "n1"), self.start_hub(name="other")
        self.assert_refused(self.try_join(agent, other.address, other.token()), 1, "allot leave")
        agent.allot("leave")
        self.assertEqual(self.try_join(agent, other.address, other.token()).code, 0)

    def test_a_joined_name_cannot_be_taken(self):
        self.join(self.hub, "n1", "--reserved", "cpu=1")
        result = self.try_join(
            self.machine("n1", folder="twin"), self.hub.address, self.hub.token()
        )
        self.assert_refused(result, 1, "is a joined node's")
        self.assertEqual(self.hub.items("nodes")["n1"]["allocatable"]["cpu"], "7")

    def test_a_node_cannot_report_as_another_or_relabel_itself(self):
        self.join(self.hub, "n2")
        agent = self.join(self.hub, "n1", "--node-labels", "size=small")
        agent.stop()
        agent.command += ["--node-name", "n2", "--node-labels", "size=large", "--reserved", "cpu=5"]
        agent.start()
        node = self.hub.until("node", "n1", lambda node: node["allocatable"]["cpu"] == "3")
        self.assertEqual(node["labels"], {"size": "small"})
        self.assertEqual(self.hub.items("nodes")["n2"]["allocatable"]["cpu"], "8")
        self.hub.do("label", "n1", "size-", "zone=b")
        self.assertEqual(self.hub.items("nodes")["n1"]["labels"], {"zone": "b"})

    def test_a_token_may_dictate_labels(self):
        agent = self.machine("n1", "--node-labels", "tier=core")
        self.try_join(agent, self.hub.address, self.hub.token("--labels", "tier=edge"))
        self.assertEqual(self.hub.items("nodes")["n1"]["labels"], {"tier": "edge"})

    def test_only_an_administrator_changes_documents(self):
        agent = self.join(self.hub, "n1")
        as_node = Client(write(self.folder / "node.conf", json.dumps(credentials(agent))))
        self.assert_refused(as_node.try_apply(workload("web", 1)), 1, "only report on itself")
        self.assert_refused(as_node.allot("token", "create"), 1, "only report on itself")

        new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl(self.folder, f"{new} -subj /CN=admin -keyout forged.key -out forged.crt")
        forged = json.loads(self.hub.context.read_text())
        forged["key"] = (self.folder / "forged.key").read_text()
        forged["certificate"] = (self.folder / "forged.crt").read_text()
        forger = Client(write(self.folder / "forged.conf", json.dumps(forged)))
        self.assertEqual(forger.try_apply(workload("web", 1)).code, 1)
        self.assertEqual(self.hub.items("workloads"), {})

    def test_a_deleted_node_is_refused_even_if_it_was_offline(self):
        here, away = self.join(self.hub, "n1"), self.join(self.hub, "n2")
        self.hub.apply(workload("web", 2), config("all", {"reserved": {"cpu": 1}}))
        self.hub.settled("web")
        self.hub.rolled_out("all")
        away.stop()
        self.hub.do("delete", "node", "n1", "n2")
        for agent in here, away.start():
            agent.await_condition("HubConnected", "NotJoined", "deleted")
            eventually(lambda: agent.status()["workloads"] == [])
            self.assertEqual(agent.status()["allocatable"]["cpu"], "7")
        self.assertEqual(self.hub.items("nodes"), {})
        self.assertEqual(self.try_join(here, self.hub.address, self.hub.token()).code, 0)
        self.hub.until("workload", "web", lambda web: web["ready"] == 2)

    def test_leaving_drops_the_hubs_settings_and_replicas(self):
        agent = self.join(self.hub, "n1")
        self.hub.apply(workload("web", 2), config("all", {"reserved": {"cpu": 1}}))
        agent.await_allocatable("cpu", "7")
        self.assertEqual(agent.allot("leave").code, 0)
        agent.await_allocatable("cpu", "8")
        self.assertEqual(agent.status()["workloads"], [])

    def test_the_hub_issues_no_tls_session_tickets(self):
        tls = ssl.create_default_context(
            cadata=json.loads(self.hub.context.read_text())["authority"]
        )
        tls.check_hostname = False
        tls.set_alpn_protocols(["h2"])
        with tls.wrap_socket(socket.create_connection(self.hub.address.split(":"), 30)) as link:
            self.assertTrue(link.recv(1))  # tickets come before the first data
            self.assertFalse(link.session.has_ticket)

    def test_a_certificate_is_renewed_in_time_and_refused_once_expired(self):
        hub = self.start_hub("--certificate-lifetime", "16s", name="brief")
        agent = self.join(hub, "n1")
        first = credentials(agent)["certificate"]
        time.sleep(17)  # until the first certificate has expired
        self.assertNotEqual(credentials(agent)["certificate"], first)
        hub.stop()
        hub.start().until("node", "n1", lambda node: holds(node, "Ready"))
        agent.stop()
        time.sleep(17)  # until the certificate has expired
        agent.start().await_condition("HubConnected", "NotJoined", "expired")
        self.assertFalse(holds(hub.items("nodes")["n1"], "Ready"))
        self.assertEqual(self.try_join(agent, hub.address, hub.token()).code, 0)
        self.assertEqual(condition(agent.status(), "HubConnected")["status"], "True")
