"""Which job each tool kills, given 300 MiB of quiet work, a leak, and 500 MiB allocatable."""

import re
import time
from statistics import median
from typing import NamedTuple

from tests.harness.processes import MiB, amount, eventually
from tests.vm.kubelet import PODS
from tests.vm.node import CGROUPS, SMALL

TRACE = "/sys/kernel/tracing"
# The first is slow enough for kubelet to act before the kernel does. Each starts with 160 MiB.
LEAKS = "leak 10 9999 160", "leak 0", "leak 60 9999 160", "fork-leak 4"


class Trial(NamedTuple):
    spared: bool
    by_kernel: bool
    delay: float  # from usage reaching 500 MiB to SIGKILL


def trial(node, cgroup, start_leak, is_spared):
    """The kernel's own trace gives the time of the first SIGKILL to a hog."""
    node.shell(f"echo >{TRACE}/trace; rm -f /tmp/crossed")
    node.shell(
        f"hog cross {CGROUPS}/{cgroup}/memory.current {500 * MiB} >/tmp/crossed & echo $! >/tmp/crosser"
    )
    oom_kills = node.oom_kills()
    start_leak()
    kill = eventually(
        lambda: re.search(r"(\d+\.\d+): signal_generate", node.read(f"{TRACE}/trace")), 120, every=1
    )
    time.sleep(1)
    crossed = float(node.read("/tmp/crossed") or "nan")
    node.shell("kill $(cat /tmp/crosser)", check=False)
    return Trial(is_spared(), node.oom_kills() > oom_kills, float(kill[1]) - crossed)


def systemd_trial(node, slice, leak, requests):
    quiet = node.await_usage(
        node.service("quiet", "hold 300", "-p MemoryLow=320M" * requests, slice), 300
    )
    start = lambda: node.service("leak", leak, "-p MemoryLow=50M" * requests, slice)
    result = trial(node, slice, start, lambda: node.is_alive(quiet))
    node.shell("systemctl stop 't-*'")
    return result


def kubelet_trial(node, kubelet, leak):
    kubelet.run_pod("quiet", "hold 300", "320Mi")
    node.await_usage("kubepods.slice", 300)
    start = lambda: kubelet.run_pod("leak", leak, "50Mi")
    result = trial(
        node,
        "kubepods.slice",
        start,
        lambda: time.sleep(12) or kubelet.pod_status("quiet")["phase"] == "Running",
    )
    kubelet.cluster.call("DELETE", PODS)
    eventually(lambda: kubelet.cluster.call("GET", PODS)["items"] == [], 120, every=1)
    return result


def prepare_trace(node):
    # Page cache left in the slice would seem to reach 500 MiB early.
    node.shell("sync; echo 1 >/proc/sys/vm/drop_caches")
    node.write(f"{TRACE}/trace_clock", "mono")
    node.write(f"{TRACE}/events/signal/signal_generate/filter", 'sig == 9 && comm == "hog"')
    node.write(f"{TRACE}/events/signal/signal_generate/enable", "1")


def under_kubelet(node, kubelet, leaks):
    capacity = amount(node.status()["capacity"]["memory"])
    node.shell("systemctl stop allotd; systemctl start containerd")
    kubelet.load_image()
    kubelet.start(
        systemReserved={"memory": str(capacity - 600 * MiB)},
        evictionHard={"memory.available": "100Mi"},
    )
    trials = [kubelet_trial(node, kubelet, leak) for leak in leaks]
    kubelet.stop()
    return trials


def under_allot(node, leaks):
    """Every other round of the four leaks declares requests."""
    node.restart(SMALL)
    return [systemd_trial(node, "allot.slice", leak, n // 4 % 2) for n, leak in enumerate(leaks)]


def compare_victims(node, kubelet):
    def report(tool, trials):
        spared, first = sum(one.spared for one in trials), sum(not one.by_kernel for one in trials)
        print(
            f"{tool}: {len(trials)} trials, {spared} spared the bystander, {first} beat the kernel"
        )

    def under_a_limit(tool):
        report(tool, [systemd_trial(node, "peer.slice", leak, True) for leak in LEAKS])

    prepare_trace(node)
    node.shell("systemctl stop allotd")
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
    report("kubelet", under_kubelet(node, kubelet, [LEAKS[0]] * 5 + [LEAKS[1]]))
    report("allot", under_allot(node, LEAKS * 25))


def compare_delays(node, kubelet):
    def report(tool, trials):
        delays = sorted(
            round(one.delay * 1000) for one in trials if one.delay > 0 and not one.by_kernel
        )
        print(f"{tool}: from allocatable to SIGKILL in {median(delays)} ms, the median of {delays}")

    prepare_trace(node)
    report("kubelet", under_kubelet(node, kubelet, [LEAKS[0]] * 5))
    report("allot", under_allot(node, [LEAKS[0]] * 8))
