"""The bystander story under each tool: 300 MiB of quiet work, a leak, and a line at 500 MiB."""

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
    delay: float  # from the line to SIGKILL
    leak: str


def trial(node, cgroup, leak, start_leak, is_spared):
    """The kernel's own trace gives the time of the first SIGKILL to a hog."""
    node.shell(f"echo >{TRACE}/trace; rm -f /tmp/crossed")
    node.shell(
        f"hog cross {CGROUPS}/{cgroup}/memory.current {499 * MiB} >/tmp/crossed & echo $! >/tmp/crosser"
    )
    oom_kills = node.oom_kills()
    start_leak()
    kill = eventually(
        lambda: re.search(r"(\d+\.\d+): signal_generate", node.read(f"{TRACE}/trace")), 120, every=1
    )
    time.sleep(1)
    crossed = float(node.read("/tmp/crossed") or kill[1])
    node.shell("kill $(cat /tmp/crosser)", check=False)
    return Trial(is_spared(), node.oom_kills() > oom_kills, float(kill[1]) - crossed, leak)


def systemd_trial(node, slice, leak, requests):
    quiet = node.await_usage(
        node.service("quiet", "hold 300", "-p MemoryLow=320M" * requests, slice), 300
    )
    start = lambda: node.service("leak", leak, "-p MemoryLow=50M" * requests, slice)
    result = trial(node, slice, leak, start, lambda: node.is_alive(quiet))
    node.shell("systemctl stop 't-*'")
    return result


def kubelet_trial(node, kubelet, leak):
    kubelet.run_pod("quiet", "hold 300", "320Mi")
    node.await_usage("kubepods.slice", 300)
    start = lambda: kubelet.run_pod("leak", leak, "50Mi")
    result = trial(
        node,
        "kubepods.slice",
        leak,
        start,
        lambda: time.sleep(12) or kubelet.pod_status("quiet")["phase"] == "Running",
    )
    kubelet.cluster.call("DELETE", PODS)
    eventually(lambda: kubelet.cluster.call("GET", PODS)["items"] == [], 120, every=1)
    return result


def report(tool, trials):
    spared, first = sum(one.spared for one in trials), sum(not one.by_kernel for one in trials)
    print(
        f"{tool}: of {len(trials)} trials, spared the bystander in {spared} and acted before the kernel in {first}"
    )
    for leak in LEAKS:
        delays = [one.delay * 1000 for one in trials if one.leak == leak and not one.by_kernel]
        if delays:
            print(
                f"  {leak}: line to SIGKILL in {median(delays):.0f} ms (median of {len(delays)}; worst {max(delays):.0f})"
            )


def compare_evictions(node, kubelet):
    node.write(f"{TRACE}/trace_clock", "mono")
    node.write(f"{TRACE}/events/signal/signal_generate/filter", 'sig == 9 && comm == "hog"')
    node.write(f"{TRACE}/events/signal/signal_generate/enable", "1")
    capacity = amount(node.status()["capacity"]["memory"])

    node.shell("systemctl stop allotd")

    def under_a_limit(tool):
        report(tool, [systemd_trial(node, "peer.slice", leak, True) for leak in LEAKS])

    node.shell(
        "systemctl set-property --runtime peer.slice MemoryMax=600M ManagedOOMMemoryPressure=kill"
    )
    under_a_limit("the kernel alone")
    node.shell("systemctl start systemd-oomd")
    under_a_limit("systemd-oomd")
    node.shell("systemctl stop systemd-oomd.socket systemd-oomd")
    line = node.keyed("/proc/meminfo", "MemAvailable:") - 500 * 1024
    node.shell(f"systemd-run --unit peer-earlyoom earlyoom -M {line},{line} -r 0")
    under_a_limit("earlyoom")
    node.shell("systemctl stop peer-earlyoom; systemctl start containerd")

    kubelet.load_image()
    kubelet.start(
        systemReserved={"memory": str(capacity - 600 * MiB)},
        evictionHard={"memory.available": "100Mi"},
    )
    report("kubelet", [kubelet_trial(node, kubelet, LEAKS[max(n - 4, 0)]) for n in range(6)])
    kubelet.stop()

    node.restart(SMALL)
    report(
        "allot", [systemd_trial(node, "allot.slice", LEAKS[n % 4], n // 4 % 2) for n in range(100)]
    )
