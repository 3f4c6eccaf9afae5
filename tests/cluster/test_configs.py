from tests.harness.hub import WithFleet, config, readiness, workload
from tests.harness.processes import amount, eventually


def reserving(cpu):
    return {"systemReserved": {"cpu": cpu}}


class Configs(WithFleet):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub()

    def cpus(self):
        return {name: node["allocatable"]["cpu"] for name, node in self.hub.items("nodes").items()}

    def test_configs_merge_in_order_below_the_nodes_own_settings(self):
        self.join(self.hub, "small")
        self.join(self.hub, "large", "--node-labels", "size=large")
        self.join(self.hub, "named", "--node-labels", "size=large")
        self.join(self.hub, "own", "--system-reserved", "cpu=500m")
        self.hub.apply(
            config("a-named", reserving(3), nodeNames=["named"], order=1),
            config("big", reserving(2), nodeSelector={"size": "large"}, order=1),
            config("z-all", {"systemReserved": {"cpu": 1, "memory": "1Gi"}}),
        )
        self.assertEqual(self.hub.rolled_out("z-all")["updated"], 4)
        self.assertEqual(self.cpus(), {"small": "7", "large": "6", "named": "5", "own": "7500m"})
        self.assertEqual(self.hub.items("nodes")["own"]["allocatable"]["memory"], "15260Mi")
        self.hub.do("delete", "config", "a-named", "big")
        eventually(lambda: self.hub.items("configs").keys() == {"z-all"})
        eventually(lambda: self.cpus()["named"] == self.cpus()["large"] == "7")

    def test_a_dry_run_shows_before_and_after_and_changes_nothing(self):
        self.join(self.hub, "n1", "--reserved", "cpu=1")
        result = self.hub.try_apply(config("all", reserving(2)), flags=["--dry-run", "-o", "json"])
        (node,) = result.json()["nodes"]
        self.assertEqual((node["before"]["cpu"], node["after"]["cpu"]), ("7", "5"))
        shown = self.hub.apply(config("all", reserving(20)), flags=["--dry-run"])
        self.assertIn("it would reject this", shown)
        self.assertEqual(self.hub.items("configs"), {})

    def test_a_rejected_config_halts_at_the_first_node(self):
        agents = [self.join(self.hub, f"n{n}") for n in range(4)]
        before = [agent.status()["bundle"]["received"] for agent in agents]
        self.hub.apply(config("all", reserving(20)))
        halted = self.hub.rolled_out("all")
        self.assertEqual(halted["state"], "Halted")
        self.assertIn("rejected it", halted["message"])
        after = [agent.status()["bundle"]["received"] for agent in agents]
        self.assertEqual(sum(new > old for new, old in zip(after, before)), 1)
        self.assertEqual(set(self.cpus().values()), {"8"})
        self.hub.apply(config("all", reserving(2)))
        self.assertEqual(self.hub.rolled_out("all")["state"], "Complete")
        self.assertEqual(set(self.cpus().values()), {"6"})

    def test_a_rollout_halts_at_a_node_that_becomes_overcommitted(self):
        for name in "n1", "n2", "n3":
            self.join(self.hub, name)
        self.hub.apply(workload("web", 18))
        self.hub.settled("web")
        self.hub.apply(config("all", reserving(7)))
        self.assertIn("Overcommitted", self.hub.rolled_out("all")["message"])
        self.assertEqual(sorted(self.cpus().values()), ["1", "8", "8"])

    def test_a_node_rejects_settings_that_would_evict_at_once(self):
        self.join(self.hub, "n1")
        self.hub.apply(config("all", {"evictionHard": {"memory.available": "13Gi"}}))
        self.assertIn("rejected it", self.hub.rolled_out("all")["message"])
        self.assertGreater(amount(self.hub.items("nodes")["n1"]["allocatable"]["memory"]), 15 << 30)

    def test_a_failed_reading_while_applying_a_bundle_is_reported(self):
        self.join(self.hub, "n1")
        (self.folder / "n1/root/proc/meminfo").unlink()
        self.hub.apply(config("all", reserving(1)))
        self.hub.until("node", "n1", lambda node: readiness(node) == "ReadingFailed")

    def test_an_offline_node_is_skipped_and_catches_up(self):
        away = self.join(self.hub, "a")
        self.join(self.hub, "b")
        away.stop()
        self.hub.apply(config("all", reserving(1)))
        self.assertEqual(self.hub.rolled_out("all")["message"], "1 offline, and skipped")
        away.start().await_allocatable("cpu", "7")

    def test_a_node_keeps_its_last_bundle_while_the_hub_is_down(self):
        agent = self.join(self.hub, "n1")
        self.hub.apply(config("all", reserving(1)), workload("web", 2))
        self.hub.rolled_out("all")
        self.hub.settled("web")
        self.hub.crash()
        agent.crash()
        status = agent.start().status()
        self.assertEqual((status["allocatable"]["cpu"], status["requested"]["cpu"]), ("7", "2"))
        agent.await_condition("HubConnected", "Unreachable")

    def test_a_reset_does_not_lose_the_hubs_settings(self):
        agent = self.join(self.hub, "n1")
        self.hub.apply(config("all", reserving(1)))
        self.hub.rolled_out("all")
        agent.stop()
        (agent.state_dir / "settings.json").unlink()
        self.assertEqual(agent.start().status()["allocatable"]["cpu"], "7")

    def test_an_apply_is_all_or_nothing_and_names_the_place(self):
        good = "kind: NodeConfig\nname: good\nsettings: {reserved: {cpu: 1}}"
        for bad, words in [
            ("settings:\n  reserved: {memory: 500m}", ":8: "),
            ("settings: {kubeconfig: /etc/x}", "can be set only on the node"),
            ("nodeSelecter: {a: b}", ':7: NodeConfig "bad": nodeSelecter: unknown field'),
        ]:
            result = self.hub.try_apply(good, f"kind: NodeConfig\nname: bad\n{bad}")
            self.assert_refused(result, 2, words)
        self.assert_refused(self.hub.try_apply(good, "#" * (5 << 20)), 2, "limit")
        self.assertEqual(self.hub.items("configs"), {})
