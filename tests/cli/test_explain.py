"""Settings as people write them, through `allot explain`."""

import json

from tests.harness.agent import WithFolder, write
from tests.harness.processes import BIN, TOP, allot, run

MACHINE = "--capacity", "cpu=16,memory=32Gi,ephemeral-storage=100Gi"
KUBELET = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"


class Explain(WithFolder):
    def explain(self, *flags, text=""):
        return allot("explain", *MACHINE, "--config", write(self.folder / "c.yaml", text), *flags)

    def allocatable(self, *flags, text=""):
        return self.explain("-o", "json", *flags, text=text).json()["allocatable"]

    def test_files_and_flags_as_people_write_them_give_the_clean_result(self):
        clean = "systemReserved:\n  cpu: '1'\n  memory: 1Gi\n"
        expected = self.allocatable(text=clean)
        self.assertEqual(expected["cpu"], "15")
        for text in (
            clean.replace("\n", "\r\n"),
            ("# mine\n" + clean).replace("\n", "\r"),
            clean.encode("utf-8-sig"),
            clean.encode("utf-16"),
            "reserved:\nsystemReserved: {cpu: 1, memory: 1073741824}",
            "---\nkind: Other\n---\nsystemReserved: {cpu: 1}\n---\nsystemReserved: memory=1Gi\n---\n",
            json.dumps({"systemReserved": {"cpu": 1.0, "memory": "1Gi"}}, indent="\t"),
            (TOP / "packaging/config.yaml").read_text() + clean,
        ):
            self.assertEqual(self.allocatable(text=text), expected, text)
        for flags in (
            ["--system-reserved", "cpu=1, memory=1Gi,"],
            ["--system-reserved=cpu=1,", "memory=1Gi"],
            [
                "--system-reserved",
                "cpu=9",
                "--system-reserved",
                "memory=1Gi",
                "--system-reserved",
                "cpu=1",
            ],
        ):
            self.assertEqual(self.allocatable(*flags), expected, flags)

    def test_a_bad_file_exits_2_with_its_line_and_a_remedy(self):
        laughs = "a0: &a0 [x, x]\n" + "".join(
            f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
        )
        for text, words in (
            ("\nsystemReserved:\n  memory: 500m", 'c.yaml:3: memory "500m".*500Mi'),
            ("reservedCpus: 0", "c.yaml:1: .*reservedSystemCPUs"),
            ("preset: none\npreset: gke", "c.yaml:2: .*preset"),
            ("reserved: {cpu: 1}\nkubeReserved: {cpu: 1}", "c.yaml:2: .*same setting"),
            ("reserved: {gpu: 1}", "unknown resource"),
            ("reserved: {memory: 33Gi}", "c.yaml:1.* exceeds the capacity"),
            ("allocatable: {cpu: 17}", "exceeds the capacity"),
            ("workloadSlice: system.slice", "holds the system"),
            ("evictionSoft: {memory.available: 1Gi}", "grace period"),
            ("a: [", "c.yaml:1"),
            (KUBELET + "systemreserved: {}", "c.yaml:3: .*systemReserved"),
            ("#" * 300_000, "limit of 256 KiB"),
            ("[" * 100_000, "32"),
            ("a: &a [*a]", "its own anchor"),
            (laughs, "20000|20,000"),
        ):
            result = self.explain(text=text)
            self.assertEqual((result.code, result.out), (2, ""), text[:40])
            self.assertRegex(result.err, words)

    def test_a_usage_error_is_one_line_with_a_hint(self):
        for result, words in (
            (allot("explian"), '"explain"'),
            (allot("explain", "--system-reserve=cpu=1"), '"--system-reserved"'),
            (allot("explain", "-o", "yaml"), "json|kubelet"),
            (run(BIN / "allotd", "--eviction-hard", "memory.available=1Gi"), "memory.available<"),
        ):
            self.assertEqual((result.code, result.err.count("\n")), (2, 1), result)
            self.assertIn(words, result.err)

    def test_only_a_kubelet_configuration_drops_the_default_thresholds(self):
        hard = "evictionHard: {nodefs.available: 1Gi}\n"
        self.assertEqual(self.allocatable("--preset", "none", text=hard)["memory"], "32668Mi")
        self.assertEqual(self.allocatable(text=KUBELET + hard + "port: 1")["memory"], "32Gi")
        self.assertIn("default dropped", self.explain(text=KUBELET + hard).out)

    def test_every_value_names_its_source(self):
        write(self.folder / "d/10-a.yaml", "reserved: {cpu: 1, memory: 1Gi}")
        write(self.folder / "d/20-b.yaml", "\nreserved: {cpu: 2}")
        text = self.explain("--config-dir", self.folder / "d", "--system-reserved", "cpu=1").out
        self.assertRegex(
            text, r"system-reserved +1 +--system-reserved\n +- reserved +2 .*20-b.yaml:2"
        )
        self.assertRegex(text, r"reserved +1Gi .*10-a.yaml:1")
        self.assertRegex(text, r"\[R+e?=+\]")
        self.assertIn("CPUWeight=433", text)

    def test_a_soft_threshold_that_can_never_fire_is_pointed_out(self):
        text = "evictionHard: {memory.available: 5%}\nevictionSoft: {memory.available: 500Mi}\n"
        self.assertIn(
            "can never fire",
            self.explain(text=text + "evictionSoftGracePeriod: {memory.available: 1m}").out,
        )

    def test_the_kubelet_drop_in_gives_the_same_allocatable(self):
        for flags in (
            [],
            ["--preset", "gke"],
            ["--max-pods", "110", "--pods-per-core", "2"],
            ["--reserved-cpus", "0-1", "--eviction-hard", "memory.available<0%"],
            ["--allocatable", "cpu=3,memory=32700Mi,ephemeral-storage=1Gi"],
        ):
            drop_in = self.explain("-o", "kubelet", *flags).out
            self.assertEqual(self.allocatable(text=drop_in), self.allocatable(*flags), drop_in)

    def test_a_sandbox_is_the_capacity_only_without_systemd(self):
        write(self.root / "proc/self/mountinfo", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n")
        write(self.root / "proc/self/cgroup", "0::/box\n")
        write(self.root / "sys/fs/cgroup/box/memory.max", "1073741824\n")
        flags = "explain", "--root", self.root, "--config", "/dev/null", "-o", "json"
        self.assertEqual(allot(*flags).json()["allocatable"]["memory"], "924Mi")
        (self.root / "run/systemd/system").mkdir(parents=True)
        self.assertEqual(allot(*flags).json()["capacity"]["memory"], "16Gi")
        self.assertEqual(
            allot(*flags, "--within-cgroup", "self").json()["capacity"]["memory"], "1Gi"
        )
