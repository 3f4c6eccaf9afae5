"""The same leak beside the same quiet job, under a limit alone and then under allot."""

from tests.harness.processes import MiB, eventually
from tests.vm.node import SMALL, shared_node


def leak_beside_a_quiet_job(node, slice, report):
    quiet = node.await_usage(node.service("quiet", "hold 350", slice=slice), 350)
    report("  A quiet job holds 350Mi. Another starts, and leaks 40Mi a second.")
    oom_kills = node.oom_kills()
    leak = node.service("leak", "leak 40 300", slice=slice)

    def one_has_died():
        report(f"    together: {node.kernel('memory.current', slice) // MiB}Mi")
        return not (node.is_alive(quiet) and node.is_alive(leak))

    eventually(one_has_died, every=1)
    killer = "The kernel killed" if node.oom_kills() > oom_kills else "allot evicted"
    report(f"  {killer} the {'leak' if node.is_alive(quiet) else 'quiet job'}.")
    node.shell("systemctl stop 't-*'")


def show(node, report):
    report("\nWithout allot, in a slice with MemoryMax=600M:")
    node.shell("systemctl stop allotd; systemctl set-property --runtime peer.slice MemoryMax=600M")
    leak_beside_a_quiet_job(node, "peer.slice", report)
    report("\nWith allot, and the same limit, which leaves 500Mi allocatable:")
    node.restart(SMALL)
    leak_beside_a_quiet_job(node, "allot.slice", report)
    report("\n$ allot events\n" + node.shell("allot events").out)


if __name__ == "__main__":
    print("Booting the test machine and installing allot there; this takes about a minute.")
    show(shared_node(), print)
