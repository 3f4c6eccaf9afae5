"""Which job each tool kills, in random mixes of workloads of which one leaks."""

import time
from typing import NamedTuple

from tests.bench.delays import start_kubelet_at_500
from tests.harness.processes import BIN, MiB, eventually, run
from tests.vm.kubelet import PODS
from tests.vm.node import CGROUPS, SMALL

BEGUN = "/run/mix/begun"
PEER_SEEDS = range(6)


class Job(NamedTuple):
    name: str
    hog: str
    request: int
    first: int


class Trial(NamedTuple):
    spared: bool
    by_kernel: bool


def mix(seed, allocatable):
    """The jobs of tests/harness/mixes.h. The first is the leak."""
    rows = map(str.split, run(BIN / "hog", "mix", str(seed), str(allocatable)).out.splitlines())
    return [
        Job(f"{kind}-{index}", f"mix {seed} {allocatable} {index}", int(request), int(first))
        for index, (kind, request, first) in enumerate(rows)
    ]


def play(node, slice, jobs, survivors):
    """Lets the started jobs run their course, until the first of them is gone."""
    held = sum(job.first for job in jobs) * MiB
    eventually(lambda: node.keyed(f"{CGROUPS}/{slice}/memory.stat", "anon") >= held, 120)
    oom_kills = node.oom_kills()
    node.write(BEGUN, "")
    eventually(lambda: len(survivors()) < len(jobs) or node.oom_kills() > oom_kills, 120, every=0.3)
    time.sleep(1)  # for a needless second kill to show
    return Trial(set(survivors()) >= set(jobs[1:]), node.oom_kills() > oom_kills)


def systemd_trial(node, slice, jobs):
    start = "systemd-run --quiet --collect --slice " + slice
    node.shell(
        f"rm -f {BEGUN}; "
        + "".join(
            f"{start} --unit t-{job.name} -p MemoryLow={job.request}M hog {job.hog} & "
            for job in jobs
        )
        + "wait"
    )
    survivors = lambda: [job for job in jobs if node.is_alive(f"{slice}/t-{job.name}.service")]
    result = play(node, slice, jobs, survivors)
    node.shell("systemctl stop 't-*'")
    return result


def kubelet_trial(node, kubelet, jobs):
    node.shell(f"rm -f {BEGUN}")
    for job in jobs:
        # After an eviction, kubelet refuses pods without a request for five minutes.
        kubelet.run_pod(job.name, job.hog, f"{max(job.request, 1)}Mi")
    survivors = lambda: [job for job in jobs if kubelet.pod_status(job.name)["phase"] == "Running"]
    eventually(lambda: survivors() == jobs, 180, every=1)
    first = play(node, "kubepods.slice", jobs, survivors)
    time.sleep(12)  # kubelet's next round
    result = first._replace(spared=set(survivors()) >= set(jobs[1:]))
    kubelet.cluster.call("DELETE", PODS)
    eventually(lambda: kubelet.cluster.call("GET", PODS)["items"] == [], 120, every=1)
    return result


def report(tool, trials):
    spared, first = sum(one.spared for one in trials), sum(not one.by_kernel for one in trials)
    print(f"{tool}: {len(trials)} trials, {spared} lost no bystander, {first} had no kernel kill")


def use_all_memory_once(node):
    """The host backs each page of the machine at its first use, which can stop a job for seconds."""
    size = node.allocatable() // MiB - 20
    node.await_usage(node.service("first", f"hold {size}"), size)
    node.shell("systemctl stop t-first")


def under_allot(node, seeds):
    """The last quarter has the default settings, under which allocatable is most of the machine."""
    trials = []
    for number, seed in enumerate(seeds):
        if number in (0, len(seeds) * 3 // 4):
            node.restart("" if number else SMALL)
            use_all_memory_once(node)
        if node.kernel("memory.current", "system.slice") < 300 * MiB:
            node.warm_the_systems_cache()
        trials.append(systemd_trial(node, "allot.slice", mix(seed, node.allocatable() // MiB)))
        if trials[-1] != Trial(spared=True, by_kernel=False):
            print(f"seed {seed}: {trials[-1]}, {node.events()[-2:]}")
    return trials


def compare_victims(node, kubelet):
    def under_a_limit(tool):
        report(tool, [systemd_trial(node, "peer.slice", mix(seed, 500)) for seed in PEER_SEEDS])

    node.shell("systemctl stop allotd")
    node.warm_the_systems_cache()
    node.shell(
        "systemctl set-property --runtime peer.slice MemoryMax=600M ManagedOOMMemoryPressure=kill"
    )
    under_a_limit("the kernel alone")
    node.shell("systemctl start systemd-oomd")
    under_a_limit("systemd-oomd")
    node.shell("systemctl stop systemd-oomd.socket systemd-oomd")
    threshold_kib = node.keyed("/proc/meminfo", "MemAvailable:") - 500 * 1024
    node.shell(f"systemd-run --unit peer-earlyoom earlyoom -M {threshold_kib},{threshold_kib} -r 0")
    under_a_limit("earlyoom")
    node.shell("systemctl stop peer-earlyoom")
    start_kubelet_at_500(node, kubelet)
    report("kubelet", [kubelet_trial(node, kubelet, mix(seed, 500)) for seed in PEER_SEEDS])
    kubelet.stop()
    report("allot", under_allot(node, range(200)))
