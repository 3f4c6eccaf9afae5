import unittest

from tests.harness.hub import decisions, documents, workload
from tests.harness.processes import allot


def node(name, cpu, **fields):
    return {"kind": "Node", "name": name, "allocatable": {"cpu": cpu}} | fields


def plan(*specs, flags=("-o", "json")):
    return allot("plan", "-f", "-", *flags, input=documents(*specs))


class Plan(unittest.TestCase):
    def test_three_replicas_over_two_clusters_split_two_and_one(self):
        nodes = [node(name, 8, labels={"cluster": name[0]}) for name in ("a1", "a2", "b1")]
        (web,) = plan(*nodes, workload("web", 3, distribution={"by": "cluster"})).json()["items"]
        self.assertEqual(sorted(group["replicas"] for group in web["groups"]), [1, 2])

    def test_a_plan_with_pending_replicas_is_printed_and_exits_75(self):
        result = plan(
            node("n1", 1), node("n2", 1), workload("web", 1, requests={"cpu": 2}), flags=()
        )
        self.assertEqual(result.code, 75)
        self.assertIn("2 short of cpu (2 wanted, at most 1 free)", result.out)

    def test_a_huge_unclosed_list_is_refused_before_it_is_buffered(self):
        result = allot("plan", "-f", "-", input="[" * (30 << 20))
        self.assertEqual(result.code, 2)
        self.assertIn("longer than the limit of 512 KiB", result.err)

    def test_a_plan_keeps_the_replicas_that_nodes_already_run(self):
        (web,) = plan(node("a", 8, replicas={"web": 5}), node("b", 8), workload("web", 7)).json()[
            "items"
        ]
        self.assertEqual(decisions(web), {"a": 5, "b": 2})

    def test_bad_documents_are_refused_with_their_cause(self):
        weightless = {"policy": "weighted", "weights": {"n1": 0}}
        profile = {"name": "p", "plugins": ["RestoreDistribution"]}
        policy = lambda **fields: {
            "kind": "RebalancePolicy",
            "name": "r",
            "profiles": [profile | fields],
        }
        swapped = {
            "name": "LowNodeUtilization",
            "thresholds": {"cpu": 60},
            "targetThresholds": {"cpu": 20},
        }
        for spec, words in [
            (workload("web", -1), "is negative"),
            (workload("web", 10**12), "far too large"),
            (workload("web", 2_000_000), "limit of 1000000"),
            (workload("web", 1.5), "not a whole number"),
            (workload("web", 1, distribution=weightless), "are all zero"),
            (workload("web", 1, distribution={"policy": "wieghted"}), "weighted"),
            (workload("web", 1, replica=2), "unknown field"),
            (workload("web", 1, command="/bin/web --port 0"), "takes a list"),
            (workload("../web", 1), "is not a name"),
            (node("n2", 1, replicas={"web": 1}), "there is no workload"),
            (policy(plugins=["RestoreDistributions"]), "unknown plugin"),
            (policy(plugins=[{"name": "RestoreDistribution", "depth": 1}]), "unknown field"),
            (policy(plugins=[swapped]), "swap them"),
            (
                policy() | {"profiles": [profile | {"name": f"p{n}"} for n in range(101)]},
                "1 to 100",
            ),
        ]:
            result = plan(node("n1", 1), spec)
            self.assertEqual((result.code, result.out), (2, ""), spec)
            self.assertRegex(result.err, f":3: .*{words}")
