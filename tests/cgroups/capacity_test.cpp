#include "cgroups/capacity.h"

#include "tests/harness/folder.h"

namespace allot::cgroups {
namespace {

class Host : public testing::Test {
 protected:
  Host() {
    root.write("/proc/meminfo", "MemTotal: 33554432 kB\nMemAvailable: 100 kB\n");
    root.write("/sys/devices/system/cpu/online", "0-1,3\n");
    root.write("/proc/sys/kernel/pid_max", "4194304\n");
    root.write("/proc/sys/kernel/threads-max", "72000\n");
  }
  std::string capacity(const std::string& within = "self") const {
    const Machine machine{root.path()};
    Resources found =
        amounts_of(read_capacity(machine, {machine, within}, root.path() + "/not/made").resources);
    found.erase(kStorage);
    return format_resources(found);
  }
  Folder root;
};

TEST_F(Host, WithoutCgroupsCapacityIsTheWholeMachine) {
  root.write("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages", "512\n");
  EXPECT_EQ(capacity(), "cpu=3,hugepages-2Mi=1Gi,memory=32Gi,pid=72000");
}

TEST_F(Host, TheSmallestLimitAmongAncestorCgroupsApplies) {
  root.write("/proc/self/mountinfo",
             "1 0 0:1 / /c rw - 9p C:\\ rw,path=C:\\Program Files\\x\n"
             "2 1 0:2 / /my\\040cgroups rw shared:1 master:2 - cgroup2 cgroup2 rw\n");
  root.write("/proc/self/cgroup", "0::/outer/inner\n");
  root.write("/my cgroups/outer/memory.max", "2147483648\n");
  root.write("/my cgroups/outer/pids.max", "500\n");
  root.write("/my cgroups/outer/inner/memory.max", "max\n");
  root.write("/my cgroups/outer/inner/cpu.max", "150000 100000\n");
  EXPECT_EQ(capacity(), "cpu=1500m,memory=2Gi,pid=500");
  EXPECT_EQ(capacity("/outer"), "cpu=3,memory=2Gi,pid=500");
  EXPECT_EQ(capacity("/"), "cpu=3,memory=32Gi,pid=72000");
  EXPECT_THAT(refusal_of([&] { capacity("/absent"); }), testing::HasSubstr("no cgroup"));
}

TEST_F(Host, AVersionOnePathIsResolvedAgainstItsMountsRoot) {
  root.write("/proc/self/mountinfo",
             "1 0 0:1 /box/1 /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
             "2 0 0:2 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
             "3 0 0:3 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  root.write("/proc/self/cgroup", "2:memory:/box/1\n1:cpuset:/pinned\n0::/\n");
  root.write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
  root.write("/sys/fs/cgroup/cpuset/pinned/cpuset.effective_cpus", "1-2\n");
  EXPECT_EQ(capacity(), "cpu=1,memory=1Gi,pid=72000");
  root.write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(capacity(), "cpu=1,memory=32Gi,pid=72000");
}

TEST(MemoryUse, CleanCacheAndReclaimableSlabAreNotUsageButSwapIs) {
  const MemoryUse use = parse_memory_use(
      Amount{1000},
      "active_file 300\ninactive_file 400\nfile_dirty 50\nslab_reclaimable 100\nswapcached 5\n",
      Amount{25});
  EXPECT_EQ(use.usage, Amount{270});
  EXPECT_EQ(use.dirty, Amount{50});
  EXPECT_THAT(refusal_of([] { parse_memory_use(1_GiB, "anon 5\n", {}); }),
              testing::HasSubstr("file cache"));
}

}  // namespace
}  // namespace allot::cgroups
