"""The hub and the planner. docs/figures.md has the method."""

import contextlib
import json
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from tests.cluster.test_page import open_browser, rows
from tests.harness.hub import Hub, config, workload
from tests.harness.kubernetes import shared_cluster
from tests.harness.processes import BIN, allot, eventually, free_port, run
from tests.harness.swarm import Swarm

HELD_SECONDS = 40


@contextlib.contextmanager
def fleet_of(count, *flags):
    with tempfile.TemporaryDirectory() as folder:
        hub = Hub(Path(folder) / "hub", flags).start()
        try:
            with Swarm(hub, count) as swarm:
                swarm.until("connected", count)
                yield hub, swarm
        finally:
            hub.stop(signal.SIGKILL)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def peak_mib(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def time_page(address):
    with open_browser() as browser:
        began = time.monotonic()
        browser.get(f"http://{address}/")
        eventually(lambda: rows(browser, "nodes"), every=0.01)
        shown = time.monotonic()
        browser.find_element("id", "filter").send_keys("7")
        eventually(lambda: "n00007" in rows(browser, "nodes")[0], every=0.01)
        return shown - began, time.monotonic() - shown


def hub_scale():
    for count in 1000, 10_000:
        page = f"127.0.0.1:{free_port()}"
        with fleet_of(count, "--http", page) as (hub, swarm):
            time.sleep(10)
            before = cpu_seconds(hub.process)
            time.sleep(HELD_SECONDS)
            cores = (cpu_seconds(hub.process) - before) / HELD_SECONDS
            began = time.monotonic()
            hub.apply(config("all", {"reserved": {"cpu": 1}}, rollout={"firstWave": "100%"}))
            swarm.until("configured", count)
            hub.until("config", "all", lambda one: one["updated"] == count)
            change = time.monotonic() - began
            shown, filtered = time_page(page)
            memory = peak_mib(hub.process)
            began = time.monotonic()
            hub.stop(signal.SIGKILL)
            hub.start()
            eventually(lambda: swarm.count("connected") < count / 2, every=0.01)
            back = swarm.until("connected", count) - began
            print(
                f"{count} nodes: {cores:.3f} cores, {memory} MiB, a change in {change:.2f} s, back in"
                f" {back:.1f} s, for {cpu_seconds(hub.process):.0f} s of the hub's; the page in {shown:.2f} s, filtered in {filtered:.2f} s"
            )


def planning():
    def measure(*sizes):
        runs = [[run(BIN / "planning_bench", *size).json() for size in sizes] for _ in range(5)]
        return [{key: median(one[key] for one in same) for key in same[0]} for same in zip(*runs)]

    whole, tenth, tenants, small = measure(
        (10_000, 0, 100), (1000, 0, 100), (10_000, 1000, 100), (10_000, 0, 20)
    )
    print(f"{whole['placed']} replicas: {whole['plan']:.2f} s and {whole['mebibytes']} MiB")
    print(f"a tenth: {tenth['plan']:.3f} s, so {whole['plan'] / tenth['plan']:.1f} times")
    print(f"the slowest change of one workload: {whole['change'] * 1000:.1f} ms")
    print(f"1,000 tenants add {tenants['plan'] / whole['plan'] - 1:.0%}")
    print(
        f"a cycle over {small['placed']} replicas: {small['cycle']:.2f} s, {small['moves']} moves"
    )
    text = run(BIN / "planning_bench", 10_000, 0, 100, "print").out
    began = time.monotonic()
    result = allot("plan", "-f", "-", input=text)
    print(f"allot plan, from YAML: {time.monotonic() - began:.1f} s, exit code {result.code}")


def scheduler_rate(nodes, pods):
    cluster = shared_cluster()
    size = {"cpu": "64", "memory": "64Gi", "pods": "1000"}
    status = {
        "capacity": size,
        "allocatable": size,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    container = {"name": "c", "image": "none", "resources": {"requests": {"cpu": "100m"}}}
    path = "/api/v1/namespaces/default/pods"

    def create(where, name, **body):
        assert cluster.call("POST", where, {"metadata": {"name": name}} | body)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: create("/api/v1/nodes", f"n{n:05}", status=status), range(nodes)))
        list(
            pool.map(lambda n: create(path, f"p{n}", spec={"containers": [container]}), range(pods))
        )
    times = cluster.bindings(pods)
    cluster.start_scheduler()
    times = times.result()
    for name in list(cluster.processes):
        cluster.stop(name)
    shared_cluster.cache_clear()  # the parts that follow need one that runs
    return (pods - 1) / (times[-1] - times[0])


def placement():
    nodes, workloads, each = 1000, 1000, 100
    theirs = scheduler_rate(nodes, 3000)
    with fleet_of(nodes) as (hub, swarm):
        specs = [workload(f"w{n}", each, requests={"cpu": "100m"}) for n in range(workloads)]
        began = time.monotonic()
        hub.apply(*map(json.dumps, specs))
        ours = workloads * each / (swarm.until("replicas", workloads * each) - began)
    print(
        f"placements a second: allot {ours:.0f}, kube-scheduler {theirs:.0f}: {ours / theirs:.0f} times"
    )
