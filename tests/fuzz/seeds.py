"""What each fuzzer starts from. The manual's examples are among them."""

from tests.harness.processes import TOP
from tests.packaging.test_manual import DOCUMENTS

NODES = "".join(
    f"---\n{{kind: Node, name: n{n}, labels: {{z: z{n % 2}}}, allocatable: {{cpu: {n}}}}}\n"
    for n in range(1, 4)
)

SEEDS = {
    "values": [
        *"500m 1.5Gi 1e3 12.5% 0-1,3 1m30.5s cpu=1,memory=1Gi hugepages-2Mi a.b/c".split(),
        *"memory.available /system a-b.slice [::1]:80 a:1,b:2 http://127.0.0.1/a".split(),
        "a/" * 40,
        f"allot1.{'a' * 64}.{'b' * 8}.{'c' * 32}",
    ],
    "flags": [
        "--system-reserved\ncpu=500m,memory=1Gi\n--preset=gke\n--reserved-cpus\n0-1\n--\na",
        "--eviction-soft=memory.available<10%\n--eviction-soft-grace-period=memory.available=1m",
        "--allocatable=memory=2Gi\n--subtract-kernel-usage\n--max-pods=10\n--node-labels=a=b",
    ],
    "settings_file": [
        "preset: eks\nmaxPods: 20\nsystemReserved: &a {cpu: 1}\nreserved: {<<: *a, pid: 10}",
        "allocatable: {memory: 1Gi}\nworkloadSwap: unlimited\nenforceNodeAllocatable: [pods]",
        "kind: KubeletConfiguration\napiVersion: kubelet.config.k8s.io/v1beta1\n"
        "evictionHard: {memory.available: 5%}\nkubeReserved:\n  cpu: 1\npodsPerCore: 2\n",
        (TOP / "packaging/config.yaml").read_text().replace("# ", ""),
    ],
    "kubeconfig": [
        "current-context: a\ncontexts: [{name: a, context: {cluster: c, user: u}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://a', certificate-authority-data: YQ==}}]\n"
        "users: [{name: u, user: {token: t, client-key-data: YQ==}}]\n"
    ],
    "outer_figure": [
        "cpus(a):2;mem:1024;ports:[1-2,4-5];disks:{a,b};gpus:0",
        "# share\ncpu=2,memory=1Gi",
        '[{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1.5}, "role": "*"}]',
        '{"resources": {"cpus": 2, "mem": 512, "ports": "[1-2]"}}',
    ],
    "kernel_files": [
        "30 24 0:26 /a /sys/fs/c\\040g rw shared:4 - cgroup cgroup rw,cpu\n4:cpu:/a/b\n",
        "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n0::/a\n",
        "MemTotal: 100 kB\nMemAvailable: 50 kB\nSUnreclaim: 1 kB\n",
        "active_file 10\nfile_dirty 5\nusage_usec 7\npopulated 1\nfull avg10=1.50 total=3\n",
        *["50000 100000\n", "max\n", "cpu 1 0 1 1 0 0 0 0 0 0\n", "0.1 0.1 0.1 1/200 9\n"],
    ],
    "unit_file": [
        "[Slice]\nMemoryMax=1G 5.5M\nMemoryLow=10%\nCPUQuota=50%\nAllowedCPUs=0 2-3\nTasksMax=\\\n9",
        "[Unit]\nDescription=allot run: requests=cpu=1 priority=1 token=a storage-limit=1Gi replica=2",
    ],
    "fleet_documents": [
        *DOCUMENTS,
        "---\n".join(DOCUMENTS),
        *(
            f"kind: Workload\nname: w\nreplicas: 5\nrequests: {{cpu: 1}}\n"
            f"distribution: {{policy: {policy}, by: z, maxPerNode: 2, maxGroups: 1}}\n{NODES}"
            for policy in ("even", "proportional", "packed", "single", "replicate")
        ),
    ],
    "quota_reply": [
        '{"a": {"hard": {"cpu": 2, "memory": "2Gi"}, "limitRange": {"max": {"cpu": 1}}}}',
        '[{"a": {"hard": {"mem": 2048}}}, {"b": {"hard": {"cpu": "10%"}}}]',
    ],
}
