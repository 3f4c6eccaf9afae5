"""allot beside kubelet, systemd-oomd, earlyoom and the kernel. docs/figures.md has the method."""

import functools
import json
import signal
import sys
import time
from pathlib import Path
from statistics import median, quantiles

from examples import outer_agent
from tests.bench.delays import compare_delays
from tests.bench.fleet import hub_scale, placement, planning
from tests.bench.victims import compare_victims
from tests.harness.agent import WithFolder
from tests.harness.calls import to_agent
from tests.harness.processes import BIN, MiB, amount, eventually, run
from tests.vm import node as machine
from tests.vm.kubelet import NAME, Kubelet
from tests.vm.node import CGROUPS, SETTINGS

IDLE_SECONDS = 90
CACHE_ROUNDS = 20


@functools.cache
def kubelet():
    return Kubelet(machine.shared_node())


def start_kubelet(node, **settings):
    node.shell("systemctl start containerd")
    kubelet().start(**settings)


def spent(node, service):
    return node.keyed(f"{CGROUPS}/system.slice/{service}.service/cpu.stat", "usage_usec") / 1000


def private_mib(node, service):
    pid = node.kernel("cgroup.procs", f"system.slice/{service}.service")
    return node.keyed(f"/proc/{pid}/status", "RssAnon:") / 1024


def footprint(node):
    services = "allotd", "kubelet", "systemd-oomd", "earlyoom"
    start_kubelet(node)
    node.shell("systemctl set-property --runtime allot.slice ManagedOOMMemoryPressure=kill")
    node.shell("systemctl start systemd-oomd earlyoom")
    for count in 0, 100:
        node.shell(
            f"for n in $(seq {count}); do systemd-run --unit t-$n --slice allot.slice hog; done",
            timeout=600,
        )
        time.sleep(30)
        before = {service: spent(node, service) for service in services}
        time.sleep(IDLE_SECONDS)
        for service in services:
            cpu = (spent(node, service) - before[service]) * 60 / IDLE_SECONDS
            print(
                f"{count} workloads, {service}: {private_mib(node, service):.1f} MiB, {cpu:.0f} ms of CPU a minute"
            )
    node.shell("systemctl stop systemd-oomd.socket systemd-oomd earlyoom")
    node.shell("systemctl set-property --runtime allot.slice ManagedOOMMemoryPressure=auto")
    kubelet().stop()
    node.shell("allot set --allocatable memory=300Mi --wait")
    for number in range(6):
        if number == 1:
            node.fill_event_log()
        node.await_death(node.service(f"leak{number}", "leak 60"))
    node.shell("allot events")
    time.sleep(30)
    print(f"and with {len(node.events())} events, allotd: {private_mib(node, 'allotd'):.1f} MiB")


def set_memory(channel, mebibytes):
    request = outer_agent.agent.SetRequest(allocatable={"memory": f"{mebibytes}Mi"})
    outer_agent.call(channel, "Set", request.SerializeToString())


def time_changes(node, label, change, cgroup, name=None):
    """From the start of a change until the kernel holds it, and until the API shows it too."""
    to_kernel, to_api = [], []
    for mebibytes in range(300, 370, 10):
        time.sleep(8)
        limit, shown = (
            node.kernel("memory.max", cgroup),
            name and kubelet().cluster.allocatable(name)["memory"],
        )
        moved = name and kubelet().cluster.when(name, lambda now: now["memory"] != shown)
        began = time.monotonic()
        change(mebibytes)
        eventually(lambda: node.kernel("memory.max", cgroup) != limit, 120, every=0.005)
        to_kernel.append(time.monotonic() - began)
        to_api.append(max(moved.result(120) - began, to_kernel[-1]) if name else 0)
    api = f", and in the API in {median(to_api) * 1000:.0f} ms" if name else ""
    print(f"{label}: in the cgroup in {median(to_kernel) * 1000:.0f} ms{api}")


def changes(node):
    def restart_kubelet(mebibytes):
        kubelet().configure(systemReserved={"memory": f"{mebibytes}Mi"})
        node.shell("systemctl restart kubelet")

    start_kubelet(node)
    time_changes(node, "kubelet, edit and restart", restart_kubelet, "kubepods.slice", NAME)
    kubelet().stop()

    def edit_and(reload):
        return lambda mebibytes: (
            node.write(SETTINGS, f"systemReserved: {{memory: {mebibytes}Mi}}"),
            reload(),
        )

    node.restart()
    agent = node.agent()
    time_changes(
        node,
        "allot, edit and SIGHUP",
        edit_and(lambda: node.kill(agent, signal.SIGHUP)),
        "allot.slice",
    )
    time_changes(
        node,
        "allot, edit and systemctl reload",
        edit_and(lambda: node.shell("systemctl reload allotd")),
        "allot.slice",
    )
    began = time.monotonic()
    for _ in range(10):
        node.shell("systemctl show --property Id allotd")
    print(f"a systemctl that only asks: {(time.monotonic() - began) * 100:.0f} ms")
    node.restart("kubeconfig: /etc/allot/own\nkubeOwnNode: true\nnodeName: own")
    node.await_reason("KubernetesReported", "")
    with to_agent(node.socket()) as channel:
        time_changes(
            node,
            "allot, Set",
            lambda mebibytes: set_memory(channel, mebibytes),
            "allot.slice",
            "own",
        )


def cache(node):
    """Two jobs at once reread files larger than their slices, and swap CPUs every few seconds."""
    node.shell("systemctl set-property --runtime peer.slice MemoryMax=500M")
    pids = []
    for slice in "allot.slice", "peer.slice":
        node.shell(f"truncate -s 900M /{slice}.data")
        job = node.service(slice.split(".")[0], f"reread /{slice}.data 3600", slice=slice)
        pids.append(node.kernel("cgroup.procs", job))

    def sample():
        read = [node.keyed(f"/proc/{pid}/io", "rchar:") for pid in pids]
        return time.monotonic(), spent(node, "allotd"), *read

    def compare(label):
        ratios, shares = [], []
        for _ in range(CACHE_ROUNDS):
            before = sample()
            for first, second in pids, pids[::-1]:
                node.shell(f"taskset -p 1 {first}; taskset -p 2 {second}; sleep 4")
            seconds, cpu, guarded, alone = (now - then for now, then in zip(sample(), before))
            ratios.append(guarded / alone)
            shares.append(cpu / seconds / 10)
        low, middle, high = quantiles(ratios)
        print(
            f"{label}: {middle:.1%} of the other job's speed (quartiles {low:.1%} and {high:.1%})"
        )
        return shares

    time.sleep(10)
    shares = compare("a cache-heavy job under allot")
    print(f"allotd meanwhile: {median(shares):.2f}% of a core (at most {max(shares):.2f}%)")
    node.shell("systemctl stop allotd; systemctl set-property --runtime allot.slice MemoryMax=500M")
    compare("the control, both under MemoryMax alone")
    node.shell(
        "systemctl stop 't-*'; systemctl set-property --runtime allot.slice MemoryMax=infinity"
    )


def change_often(channel, count, status_file):
    """Prints the private memory after a tenth of the changes and at the end. Returns the last."""
    for done in range(1, count + 1):
        set_memory(channel, 300 + done % 401)
        if done in (count // 10, count):
            size = int(status_file().split("RssAnon:")[1].split()[0]) / 1024
            print(f"after {done} changes: {size:.2f} MiB")
    return (300 + count % 401) * MiB


def soak(_):
    """On the host, where the agent only reports."""
    case = WithFolder()
    case.setUp()
    agent = case.agent()
    with to_agent(agent.run_dir / "allotd.sock") as channel:
        last = change_often(channel, 10_000, Path(f"/proc/{agent.process.pid}/status").read_text)
    print(f"the last is reported: {amount(agent.status()['allocatable']['memory']) == last}")
    case.doCleanups()


def enforced_soak(node):
    """Fewer, since each takes a tenth of a second under emulation."""
    with to_agent(node.socket()) as channel:
        last = change_often(channel, 1000, lambda: node.read(f"/proc/{node.agent()}/status"))
    node.await_kernel("memory.high", last)
    print("the last is in force")


def decision(_):
    flags = "--benchmark_format=json", "--benchmark_repetitions=5"
    rows = json.loads(run(BIN / "decision_bench", *flags).out)["benchmarks"]
    few, many = (row["real_time"] for row in rows if row["name"].endswith("median"))
    print(
        f"a decision: {few:.1f} ms with 100 workloads, {many:.1f} ms with 1,000: {many / few:.1f} times"
    )


def victims(node):
    compare_victims(node, kubelet())


def delays(node):
    compare_delays(node, kubelet())


def main(names):
    sys.stdout.reconfigure(line_buffering=True)
    parts = {
        part.__name__: part
        for part in (footprint, changes, victims, delays, cache, soak, enforced_soak, decision)
    }
    on_the_host = {part.__name__: part for part in (hub_scale, planning, placement)}
    for name in names or on_the_host | parts:
        if name in on_the_host:
            on_the_host[name]()
        else:
            machine.shared_node().restart()
            parts[name](machine.shared_node())


if __name__ == "__main__":
    main(sys.argv[1:])
