import contextlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.harness.hub import WithFleet, decisions, readiness, workload
from tests.harness.processes import BIN, eventually


def received(agents):
    return [agent.status()["bundle"]["received"] for agent in agents]


def replicas_and_cpu(agent, name):
    """The replicas of a workload on a node, and the cpu that they request together."""
    found = [one for one in agent.status()["workloads"] if one["name"] == name]
    return (found[0]["replicas"], found[0]["requests"]["cpu"]) if found else None


class Workloads(WithFleet):
    def setUp(self):
        super().setUp()
        self.hub = self.start_hub()
        self.agents = [
            self.join(self.hub, name, "--node-labels", f"cluster={cluster}")
            for name, cluster in [("n1", "eu"), ("n2", "us"), ("n3", "asia")]
        ]

    def test_one_edit_is_one_bundle_for_each_node_that_it_touches(self):
        by = {"policy": "weighted", "by": "cluster", "weights": {"eu": 2, "us": 1}}
        self.hub.apply(workload("web", 3, distribution=by))
        self.assertEqual(decisions(self.hub.settled("web")), {"n1": 2, "n2": 1})
        before = received(self.agents)
        self.hub.apply(workload("web", 6, distribution=by, requests={"cpu": "500m"}))
        web = self.hub.settled("web")
        self.assertEqual(
            [replicas_and_cpu(one, "web") for one in self.agents], [(4, "2"), (2, "1"), None]
        )
        for one in web["decisions"]:
            self.assertEqual(
                (one["running"]["generation"], one["running"]["hash"]), (2, web["hash"])
            )

        # Neither a status report, a reconnection nor a crash of the hub is a change.
        self.agents[0].allot("set", "--allocatable", "cpu=7")
        self.hub.crash()
        self.hub.start().settled("web")
        time.sleep(1)
        self.assertEqual(received(self.agents), [before[0] + 1, before[1] + 1, before[2]])

    def test_racing_edits_reconnections_and_a_crash_never_mix_two_edits(self):
        def edit(n):
            """Each count has a size of its own, so that a mixture shows."""
            spec = workload(
                "web", n, requests={"cpu": f"{n}m"}, distribution={"policy": "replicate"}
            )
            eventually(lambda: self.hub.try_apply(spec).code == 0)

        before, seen = received(self.agents), set()
        with ThreadPoolExecutor(4) as pool:
            edits = [pool.submit(edit, n) for n in range(1, 31)]
            for victim in self.agents[2], self.hub, None:
                until = 10 if victim is self.agents[2] else 20 if victim else 30
                while sum(one.done() for one in edits) < until:
                    seen |= {replicas_and_cpu(one, "web") for one in self.agents}
                    time.sleep(0.005)
                if victim:
                    victim.crash()
                    victim.start()
        web = self.hub.settled("web")
        seen |= {replicas_and_cpu(one, "web") for one in self.agents}
        for count, cpu in seen - {None}:
            self.assertEqual(cpu, f"{count * count}m")
        for old, new in list(zip(before, received(self.agents)))[:2]:
            self.assertTrue(1 <= new - old <= web["generation"], (old, new, web))
        self.assertEqual(
            {replicas_and_cpu(one, "web")[0] for one in self.agents}, {web["spec"]["replicas"]}
        )

    def test_a_groups_overrides_apply_to_its_replicas(self):
        overrides = {"us": {"requests": {"cpu": 3}}}
        self.hub.apply(workload("web", 3, distribution={"by": "cluster"}, overrides=overrides))
        self.hub.settled("web")
        self.assertEqual(
            [replicas_and_cpu(one, "web") for one in self.agents], [(1, "1"), (1, "3"), (1, "1")]
        )

    def test_what_does_not_fit_waits_and_higher_priority_goes_first(self):
        self.hub.apply(workload("filler", 24))
        self.hub.apply(workload("low", 2), workload("high", 2, priority=5))
        low = self.hub.items("workloads")["low"]
        self.assertEqual(low["pending"], 2)
        self.assertIn("3 short of cpu", low["reason"])
        self.assertIn("short of cpu", self.hub.do("describe", "workload", "low"))
        self.hub.do("scale", "filler", "--replicas", 21)
        pending = {name: one["pending"] for name, one in self.hub.items("workloads").items()}
        self.assertEqual(pending, {"filler": 0, "high": 0, "low": 1})

    def test_a_command_is_not_placed_on_a_node_that_only_reports(self):
        self.hub.apply(workload("web", 1, command=["/bin/true"]))
        self.assertIn("only reporting", self.hub.items("workloads")["web"]["reason"])

    def test_replicas_leave_a_node_that_shrinks_or_is_drained(self):
        self.hub.apply(workload("web", 9))
        self.hub.settled("web")
        self.agents[0].allot("set", "--allocatable", "cpu=1")
        eventually(lambda: replicas_and_cpu(self.agents[0], "web") == (1, "1"))
        self.assertEqual(decisions(self.hub.settled("web")), {"n1": 1, "n2": 4, "n3": 4})
        self.hub.do("drain", "n2")
        self.assertIsNone(replicas_and_cpu(self.agents[1], "web"))
        self.assertEqual(decisions(self.hub.settled("web")), {"n1": 1, "n3": 8})
        self.hub.do("uncordon", "n2")
        self.assertEqual(decisions(self.hub.settled("web")), {"n1": 1, "n3": 8})
        moves = self.hub.allot("rebalance", "--dry-run", "-o", "json").json()["items"]
        self.assertEqual([(one["from"], one["to"]) for one in moves], [("n3", "n2")] * 4)
        self.assertEqual(decisions(self.hub.settled("web")), {"n1": 1, "n3": 8})
        self.hub.do("rebalance", "--wait")
        self.assertEqual([replicas_and_cpu(one, "web")[0] for one in self.agents], [1, 4, 4])
        self.assertEqual(
            self.hub.do("rebalance"),
            "No move that the policy allows would help. It passes over workloads that are moving or\n"
            "failing, and those that its evictor's selector, minAge or minReplicas keeps.\n",
        )

    def test_a_lost_node_is_replaced_and_gives_up_its_replicas_on_return(self):
        self.hub.apply(workload("web", 3))
        self.hub.settled("web")
        self.hub.stop()
        self.hub.command += ["--lost-after", "10s"]
        self.hub.start().settled("web")
        self.agents[0].crash()
        self.hub.until("node", "n1", lambda node: readiness(node) == "Lost")
        self.assertEqual(decisions(self.hub.settled("web")).keys(), {"n2", "n3"})
        self.agents[0].start()
        eventually(lambda: replicas_and_cpu(self.agents[0], "web") is None)

    def test_a_cordoned_node_gets_nothing_new(self):
        self.hub.do("cordon", "n1")
        self.hub.apply(workload("web", 4))
        self.assertEqual(decisions(self.hub.settled("web")), {"n2": 2, "n3": 2})

    def test_a_decision_can_be_watched_even_across_a_restart(self):
        self.hub.apply(workload("web", 1))
        command = [BIN / "allot", "get", "workload", "web", "--watch", "-o", "json"]
        watch = subprocess.Popen([*command, "--context", self.hub.context], stdout=subprocess.PIPE)
        with watch, contextlib.ExitStack() as later:
            later.callback(watch.kill)
            counts = (
                sum(decisions(json.loads(line)["items"][0]).values()) for line in watch.stdout
            )
            self.assertEqual(next(counts), 1)
            self.hub.do("scale", "web", "--replicas", 5)
            self.assertEqual(next(count for count in counts if count != 1), 5)
            self.hub.crash()
            self.hub.start().do("scale", "web", "--replicas", 2)
            self.assertEqual(next(count for count in counts if count != 5), 2)

    def test_a_bad_count_changes_nothing(self):
        self.hub.apply(workload("web", 2))
        self.assert_refused(self.hub.allot("scale", "web", "--replicas=-1"), 2, "0 or more")
        self.assert_refused(self.hub.allot("scale", "web", "--replicas", 10**12), 2, "limit")
        self.assert_refused(self.hub.allot("scale", "wbe", "--replicas", 1), 1, "no workload")
        self.assertEqual(self.hub.items("workloads")["web"]["replicas"], 2)
