"""How soon each tool kills a leak beside 300 MiB of quiet work, with 500 MiB allocatable."""

import re
import time
from collections import Counter
from statistics import median

from tests.harness.processes import MiB, eventually
from tests.vm.kubelet import PODS
from tests.vm.node import CGROUPS, SMALL

TRACE = "/sys/kernel/tracing"
# Slow enough for kubelet to act before the kernel does. It starts with 160 MiB.
LEAK = "leak 10 9999 160"


def delay(node, cgroup, start_leak):
    """From usage reaching 500 MiB to the first SIGKILL, or why the trial is left out."""
    node.shell(f"echo >{TRACE}/trace; rm -f /tmp/crossed")
    node.shell(
        f"hog cross {CGROUPS}/{cgroup}/memory.current {500 * MiB} >/tmp/crossed & echo $! >/tmp/crosser"
    )
    oom_kills = node.oom_kills()
    start_leak()
    kill = eventually(
        lambda: re.search(r"(\d+\.\d+): signal_generate", node.read(f"{TRACE}/trace")), 120, every=1
    )
    time.sleep(1)  # for the watcher to print
    crossed = float(node.read("/tmp/crossed") or "nan")
    node.shell("kill $(cat /tmp/crosser)", check=False)
    if node.oom_kills() != oom_kills:
        return "the kernel ended it"
    seconds = float(kill[1]) - crossed
    return seconds if seconds > 0 else "the signal came before the watcher saw allocatable passed"


def allot_delay(node):
    node.await_usage(node.service("quiet", "hold 300"), 300)
    result = delay(node, "allot.slice", lambda: node.service("leak", LEAK))
    node.shell("systemctl stop 't-*'")
    return result


def kubelet_delay(node, kubelet):
    kubelet.run_pod("quiet", "hold 300", "320Mi")
    node.await_usage("kubepods.slice", 300)
    result = delay(node, "kubepods.slice", lambda: kubelet.run_pod("leak", LEAK, "50Mi"))
    kubelet.cluster.call("DELETE", PODS)
    eventually(lambda: kubelet.cluster.call("GET", PODS)["items"] == [], 120, every=1)
    return result


def prepare_trace(node):
    # Page cache left in the slice would seem to reach 500 MiB early.
    node.shell("sync; echo 1 >/proc/sys/vm/drop_caches; cat /usr/local/bin/hog >/dev/null")
    node.write(f"{TRACE}/trace_clock", "mono")
    node.write(f"{TRACE}/events/signal/signal_generate/filter", 'sig == 9 && comm == "hog"')
    node.write(f"{TRACE}/events/signal/signal_generate/enable", "1")


def start_kubelet_at_500(node, kubelet):
    capacity = node.capacity()
    node.shell("systemctl stop allotd; systemctl start containerd")
    kubelet.load_image()
    kubelet.start(
        systemReserved={"memory": str(capacity - 600 * MiB)},
        evictionHard={"memory.available": "100Mi"},
    )


def report(tool, trials):
    delays = sorted(round(trial * 1000, 1) for trial in trials if isinstance(trial, float))
    print(f"{tool}: from allocatable to SIGKILL in {median(delays):.1f} ms, the median of {delays}")
    for reason, count in Counter(trial for trial in trials if isinstance(trial, str)).items():
        print(f"{tool}: {count} of {len(trials)} left out, because {reason}")


def compare_delays(node, kubelet):
    prepare_trace(node)
    start_kubelet_at_500(node, kubelet)
    report("kubelet", [kubelet_delay(node, kubelet) for _ in range(5)])
    kubelet.stop()
    node.restart(SMALL)
    report("allot", [allot_delay(node) for _ in range(9)])
