#include "cgroups/memory.h"

#include "tests/harness/folder.h"

namespace allot::cgroups {
namespace {

TEST(MemoryUse, HugetlbIsLeftOutWhetherOrNotTheKernelListsIt) {
  const std::string stat = fmt::format(
      "anon {}\nfile 0\nkernel 4096\nactive_file 0\ninactive_file 0\n", (100_MiB).count());
  const Amount current = 100_MiB + 64_MiB + 8_KiB;
  EXPECT_EQ(parse_memory_use(current, stat, {}, 1_GiB).usage, 100_MiB + 8_KiB);
  EXPECT_EQ(parse_memory_use(current, stat + "hugetlb 2097152\n", {}).hugetlb, 2_MiB);
  EXPECT_EQ(parse_memory_use(current, stat, {}).usage, current);
  EXPECT_EQ(hugetlb_in_use("HugePages_Free: 12\nHugepagesize: 2048 kB\nHugetlb: 65536 kB\n"),
            40_MiB);
}

TEST(MemoryInfo, TheZfsCacheAboveItsMinimumIsAvailable) {
  const ZfsCache zfs = parse_arcstats(
      "13 1 0x01 123 33456 1 2\nname    type data\nc_min    4    2147483648\n"
      "size     4    51539607552\nl2_size  4    99\ndata_size 4 7\n");
  const MemoryInfo info = parse_meminfo("MemTotal: 67108864 kB\nMemAvailable: 1228800 kB\n", zfs);
  EXPECT_EQ(info.available, 46_GiB + 1200_MiB);
}

}  // namespace
}  // namespace allot::cgroups
