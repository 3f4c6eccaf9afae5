"""Karmada's division and fit, descheduler's utilisation, and Kubernetes' quota admission."""

import json
import unittest

from tests.cli.test_plan import node, plan
from tests.conformance.test_cases import CASES, cases
from tests.harness.hub import WithFleet, decisions, workload

NAMES = {"cpu_milli": "cpu", "memory_bytes": "memory", "ephemeral_bytes": "ephemeral-storage"}


def of_kind(*kinds):
    found = [case for case in cases("distribution")["cases"] if case["kind"] in kinds]
    assert found
    return [(case, case["input"], case["expected"]) for case in found]


def quantities(figures):
    return {
        NAMES.get(name, name): f"{figure}m" if name == "cpu_milli" else figure
        for name, figure in figures.items()
        if name != "evictable"
    }


def lower(counts):
    return {name.lower(): count for name, count in counts.items() if count}


def planned(*specs):
    result = plan(*specs)
    assert result.code in (0, 75), result
    return json.loads(result.out)["items"][0]


def divide(replicas, free, held, **distribution):
    nodes = [
        node(name.lower(), room + held.get(name, 0), replicas={"w": held.get(name, 0)})
        for name, room in free.items()
    ]
    return planned(*nodes, workload("w", replicas, distribution=distribution))


@unittest.skipUnless(CASES.is_dir(), f"the public test data is not at {CASES}")
class Distribution(WithFleet):
    def assert_divided(self, case, status):
        valid = case.get("all_valid_outcomes", [case["expected"]["assignment"]])
        self.assertIn(decisions(status), [lower(outcome) for outcome in valid], case["id"])

    def test_webster_and_static_weights_are_weighted(self):
        for case, given, _ in of_kind("webster"):
            held = given["initial"]
            free = dict.fromkeys(given["weights"] | held, 1000)
            total = given["new_seats"] + sum(held.values())
            status = divide(total, free, held, policy="weighted", weights=lower(given["weights"]))
            self.assert_divided(case, status)
        for case, given, _ in of_kind("static_weight"):
            rules = sorted(given["weight_rules"], key=lambda rule: rule["weight"])
            weights = {rule["target"]: rule["weight"] for rule in rules}
            free = dict.fromkeys(given["candidates"], 1000)
            self.assert_divided(
                case, divide(given["replicas"], free, {}, policy="weighted", weights=weights)
            )

    def test_dynamic_weights_are_proportional(self):
        for case, given, expected in of_kind("dynamic_weight"):
            free, held = given["free_slots"], given["previous"]
            status = divide(given["replicas"], free, held, policy="proportional")
            if "error" in expected:
                fit = sum(free.values()) + sum(held.values())
                self.assertEqual(status["pending"], given["replicas"] - fit)
            else:
                self.assert_divided(case, status)

    def test_packed_uses_no_more_groups_than_aggregated(self):
        for case, given, expected in of_kind("aggregated"):
            status = divide(
                given["replicas"], given["free_slots"], given["previous"], policy="packed"
            )
            self.assertEqual(status["pending"], 0, case["id"])
            self.assertLessEqual(len(status["groups"]), len(expected["assignment"]), case["id"])

    def test_duplicated_is_replicate(self):
        for case, given, _ in of_kind("duplicated"):
            free = dict.fromkeys(given["candidates"], 1000)
            self.assert_divided(case, divide(given["replicas"], free, {}, policy="replicate"))

    def test_fit_is_counted_node_by_node(self):
        for case, given, expected in of_kind("estimator"):
            nodes = []
            for one in given["nodes"]:
                local = {name: sum(pod[name] for pod in one["running"]) for name in NAMES}
                requested = quantities(local | {"pods": len(one["running"])})
                fields = {"allocatable": quantities(one["allocatable"]), "requested": requested}
                nodes.append(node(one["name"], 0, labels=one["labels"], **fields))
            wanted = {
                "requests": quantities(given["request"]),
                "nodeSelector": given.get("node_selector"),
            }
            status = planned(*nodes, workload("w", 1000, **wanted))
            self.assertEqual(1000 - status["pending"], expected["max_replicas"], case["id"])

    def test_quota_admits_up_to_equality(self):
        for case, given, expected in of_kind("quota_admit"):
            resource = given["resource"]
            asks = lambda key: {} if resource == "pods" else quantities({resource: given[key]})
            status = planned(
                node("n", 100, allocatable={"cpu": 100, "memory": "1Ti"}, replicas={"old": 1}),
                {"kind": "Tenant", "name": "t", "hard": quantities({resource: given["hard"]})},
                workload("old", 1, tenant="t", requests=asks("used")),
                workload("new", 1, tenant="t", requests=asks("charge")),
            )
            self.assertEqual(status["pending"] == 0, expected["admit"], case["id"])

    def test_low_node_utilization_moves_as_many(self):
        for case, given, expected in of_kind("low_node_utilization"):
            hub = self.start_hub(name=case["id"])
            names = [f"{case['id'][-1]}{one['name']}" for one in given["nodes"]]
            for name, one in zip(names, given["nodes"]):
                cpu, pods = one["allocatable"]["cpu_milli"], one["allocatable"]["pods"]
                self.join(hub, name, "--allocatable", f"cpu={cpu}m", "--max-pods", str(pods))
                for n, pod in enumerate(one["running"]):
                    priority = 0 if pod["evictable"] else 1
                    hub.apply(
                        workload(f"{name}-{n}", 1, requests=quantities(pod), priority=priority)
                    )
                    hub.settled(f"{name}-{n}")
                hub.do("cordon", name)
            hub.do(
                "uncordon",
                *(n for n, one in zip(names, given["nodes"]) if not one["unschedulable"]),
            )
            plugin = {"name": "LowNodeUtilization", "thresholds": given["thresholds_percent"]}
            plugin["targetThresholds"] = given["target_thresholds_percent"]
            profile = {"name": "p", "evictor": {"priorityThreshold": 1}, "plugins": [plugin]}
            hub.apply({"kind": "RebalancePolicy", "name": "r", "profiles": [profile]})
            moves = hub.allot("rebalance", "-o", "json").json()["items"]
            self.assertEqual(len(moves), expected["evicted_count"], case["id"])
