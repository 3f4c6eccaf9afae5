"""Other projects' public test data, kept outside the repository."""

import json
import math
import shutil
import unittest
from fractions import Fraction

from tests.harness.agent import WithFolder, write
from tests.harness.processes import TOP, MiB, allot

CASES = TOP / "../shared/cases"
SCALES = {"m": Fraction(1, 1000), "": 1, "k": 1000, "Ki": 1024}
for power, letter in enumerate("MGTPE", 2):
    SCALES |= {letter: 1000**power, f"{letter}i": 1024**power}


def value(quantity):
    digits = quantity.rstrip("mkKMGTPEi")
    return Fraction(digits) * SCALES[quantity[len(digits) :]]


def values(quantities):
    return {name: value(quantity) for name, quantity in quantities.items()}


def cases(name):
    return json.loads((CASES / f"{name}.json").read_text())


def explain(capacity, *flags):
    listed = ",".join(f"{name}={quantity}" for name, quantity in capacity.items())
    return allot("explain", "-o", "json", "--capacity", listed, *flags)


@unittest.skipUnless(CASES.is_dir(), f"the public test data is not at {CASES}")
class Conformance(WithFolder):
    def as_kubelet(self, case):
        config = {key: case[key] for key in ("kubeReserved", "systemReserved", "evictionHard")}
        text = json.dumps({"kind": "KubeletConfiguration", **config})
        return explain(case["capacity"], "--config", write(self.folder / "kubelet.json", text))

    def test_quantities_parse_exactly_or_are_refused(self):
        for case in cases("quantity")["parse"]:
            result = explain({"cpu": case["input"]}, "--preset", "none")
            if case["milli"] == "invalid":
                # Blanks around an amount are forgiven.
                self.assertEqual(result.code, 0 if case["input"] in (" 1", "1 ") else 2, case)
            elif 0 <= (milli := Fraction(case["milli"])) and math.ceil(milli) < 2**63 - 1:
                self.assertEqual(
                    value(result.json()["capacity"]["cpu"]) * 1000, math.ceil(milli), case
                )
            else:
                self.assertRegex(result.err, "negative|out of range", case)

    def test_quantities_print_in_canonical_form(self):
        checked = 0
        for case in cases("quantity")["format"]:
            milli = Fraction(case["milli"])
            name = {"DecimalSI": "cpu", "BinarySI": "memory"}.get(case["format"])
            count = milli if name == "cpu" else milli / 1000
            if name and count.denominator == 1 and 0 <= count < 2**63 - 1:
                typed = f"{count}m" if name == "cpu" else count
                self.assertEqual(
                    explain({name: typed}).json()["capacity"][name], case["canonical"], case
                )
                checked += 1
        self.assertGreater(checked, 20)

    def test_kubelets_reservations_limits_and_validation(self):
        data = cases("allocatable")
        for case in data["reservation"]:
            shown = values(self.as_kubelet(case).json()["allocatable"])
            for name, whole in values(case["capacity"]).items():
                self.assertEqual(
                    whole - shown[name], values(case["expectedReservation"]).get(name, 0), case
                )
        for case in data["enforcement"]:
            limits = {
                name: share["limit"]
                for name, share in self.as_kubelet(case).json()["shares"].items()
            }
            self.assertEqual(values(limits), values(case["expectedPodsCgroupLimit"]), case)
        for case in data["validation"]:
            self.assertEqual(self.as_kubelet(case).code, 0 if case["valid"] else 2, case)

    def test_kubelets_allocatable_and_real_nodes(self):
        for case in cases("allocatable")["allocatable"] + cases("cloud-formulas")["nodes"]:
            expected = case.get("expectedAllocatable") or case["observedAllocatable"]
            if "negative-resource" in expected or "pods" in case["kubeReserved"]:
                self.assertEqual(
                    self.as_kubelet(case).code, 2, "kubelet's own flags refuse these too"
                )
                continue
            for figures in case["capacity"], expected:
                if "hugepages-test" in figures:
                    figures["hugepages-2Mi"] = figures.pop("hugepages-test")
            self.assertEqual(
                values(self.as_kubelet(case).json()["allocatable"]), values(expected), case
            )

    def test_presets_match_the_published_figures(self):
        presets = {
            "AKS": ["aks"],
            "AKS 1.29+": ["aks"],
            "EKS": ["eks"],
            "EKS and GKE": ["eks", "gke"],
        }
        presets |= {"GKE tiers": ["gke"], "OpenShift (docs)": ["openshift"]}
        for case in cases("cloud-formulas")["figures"]:
            machine = case["machine"]
            # AKS's documents write MB for Mi, and take a GB for 1000 of them.
            memory = machine.get("memory", "64Gi").replace(" GB", "000Mi")
            capacity = {
                "cpu": machine.get("cores", 4),
                "memory": memory,
                "ephemeral-storage": "99Gi",
            }
            for preset in presets.get(case["provider"], []):
                shares = explain(
                    capacity, "--preset", preset, "--max-pods", machine.get("maxPods", 110)
                ).json()["shares"]
                for name, figure in case["reserved"].items():
                    expected = value(figure.replace(" MB", "Mi")) * (
                        MiB if name == "memoryMiB" else 1
                    )
                    reserved = value(shares[name.removesuffix("MiB")]["deductions"][0]["amount"])
                    self.assertLessEqual(abs(reserved - expected), 0 if name == "cpu" else 4, case)

    def test_kubelet_configurations_are_read_unchanged(self):
        folder = CASES / "kubelet-configs"
        drop_ins = ["--config-dir", folder / "eks-al2023/config.json.d"]
        for name, flags, cpu, memory in (
            ("eks-al2023/config.json", drop_ins, "15780m", 893 + 100),
            ("eks-al2.json", [], "16", 100),
            ("aks.json", [], "13900m", 1638 + 1024 + 750),
            ("kubelet-defaults.yaml", [], "16", 100),
            ("kubernetes-e2e-node.yaml", [], "16", 250),
            ("kind.yaml", [], "16", 0),
            ("openshift-worker.yaml", [], "16", 100),
        ):
            shown = explain(
                {"cpu": 16, "memory": "32Gi"}, "--config", folder / name, *flags
            ).json()["allocatable"]
            self.assertEqual(
                (shown["cpu"], value(shown["memory"])), (cpu, (32768 - memory) * MiB), name
            )

    def test_captured_hosts(self):
        for number, expected in (
            ("01", {"cpu": "8", "memory": "2Gi"}),
            ("02", {"memory": "16Gi"}),
            ("03", {"memory": "16Gi"}),
            ("04", {"memory": "16Gi"}),
            ("05", {"memory": "16Gi"}),
            ("06", {"memory": "16Gi"}),
            ("07", {"memory": "16Gi"}),
            ("09", {"cpu": "2", "memory": "7881912Ki"}),
            ("10", {"cpu": "1", "memory": "1888980Ki", "hugepages-64Ki": "0"}),
            ("11", {"cpu": "8", "memory": "112832212Ki", "hugepages-1Mi": "0"}),
            ("12", {"pid": "123"}),
        ):
            (host,) = CASES.glob(f"hosts/{number}-*")
            root = shutil.copytree(self.root, self.folder / number)
            if (host / "proc/cpuinfo").exists():
                shutil.rmtree(root / "sys")
            shutil.copytree(host, root, dirs_exist_ok=True, copy_function=shutil.copyfile)
            status = allot("explain", "-o", "json", "--root", root, "--config", "/dev/null").json()
            self.assertEqual({name: status["capacity"][name] for name in expected}, expected, host)
            if number == "04":
                self.assertIn("unknown", status["warnings"][0])

    def test_mesos_resources(self):
        write(self.root / "proc/meminfo", "MemTotal: 67108864 kB\n")
        write(self.root / "sys/devices/system/cpu/online", "0-63\n")
        agent = self.agent("--local-storage-capacity-isolation=false")
        data = cases("mesos-resources")
        for case in data["text"] + data["json"]:
            result = agent.allot(
                "set", "-o", "json", "--allocatable", "pid=1", "--resources", case["input"]
            )
            if case["expected"] == "invalid":
                self.assertEqual(result.code, 2, case)
                continue
            shown = values(result.json()["allocatable"])
            for mesos, name, unit in ("cpus", "cpu", 1), ("mem", "memory", MiB):
                parts = [Fraction(one["value"]) for one in case["expected"] if one["name"] == mesos]
                if parts:
                    self.assertEqual(shown[name], sum(parts) * unit, case)
        for case in data["values"]:
            good = case["expected"] != "invalid" and case["expected"]["type"] != "TEXT"
            result = agent.allot("set", "--resources", f"cpus:1;thing:{case['input']}")
            self.assertEqual(result.code, 0 if good else 2, case)
