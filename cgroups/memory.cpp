#include "cgroups/memory.h"

#include <initializer_list>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::cgroups {
namespace {

Amount sum_of(std::string_view text, std::initializer_list<std::string_view> keys) {
  Amount sum;
  for (const std::string_view key : keys) sum += keyed_amount(text, key).value_or(Amount{});
  return sum;
}

Amount hugetlb_in(Amount current, std::string_view stat, Amount most_unlisted) {
  if (most_unlisted.is_zero()) return sum_of(stat, {"hugetlb"});
  const Amount unexplained =
      current - sum_of(stat, {"anon", "file", "kernel", "sock", "swapcached"});
  return std::min(unexplained.rounded_down_to(2_MiB), most_unlisted);
}

}  // namespace

std::optional<Amount> keyed_amount(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    std::string_view rest = text.substr(at + key.size());
    if ((at > 0 && text[at - 1] != '\n') || rest.find_first_of(": ") != 0) continue;
    rest = trim(rest.substr(1, rest.find('\n') - 1));
    const auto number = to_number<std::int64_t>(rest.substr(0, rest.find(' ')));
    if (!number) return std::nullopt;
    return Amount{*number}.scaled(rest.ends_with("kB") ? 1024 : 1, 1);
  }
  return std::nullopt;
}

MemoryUse parse_memory_use(Amount current, std::string_view stat, Amount swap,
                           Amount most_unlisted_hugetlb) {
  const auto active = keyed_amount(stat, "active_file");
  const auto inactive = keyed_amount(stat, "inactive_file");
  // Without these fields, page cache would count as usage and could get a workload evicted.
  if (!active || !inactive) throw failure("memory.stat does not show the file cache");
  const Amount files = *active + *inactive;
  const Amount dirty = std::min(files, sum_of(stat, {"file_dirty", "file_writeback"}));
  MemoryUse use{.shared = sum_of(stat, {"shmem"}),
                .hugetlb = hugetlb_in(current, stat, most_unlisted_hugetlb),
                .scanned_pages = sum_of(stat, {"pgscan"}),
                .reclaimed_pages = sum_of(stat, {"pgsteal"})};
  use.charged = current - use.hugetlb;
  use.cache = std::min(use.charged, files + sum_of(stat, {"slab_reclaimable"}));
  // A page in the swap cache is charged both as memory and as swap. So is a page in zswap, whose
  // compressed copy is in memory.
  use.usage = use.resident() + dirty + (swap - sum_of(stat, {"swapcached", "zswap"}));
  use.dirty = dirty;
  return use;
}

Amount hugetlb_in_use(std::string_view meminfo) {
  const Amount free_pages = sum_of(meminfo, {"HugePages_Free"});
  return sum_of(meminfo, {"Hugetlb"}) -
         sum_of(meminfo, {"Hugepagesize"}).scaled(free_pages.count(), 1);
}

// Each line is "name type value".
ZfsCache parse_arcstats(std::string_view text) {
  Amount size;
  Amount minimum;
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with("size ") && !line.starts_with("c_min ")) continue;
    const auto value = to_number<std::int64_t>(split(line, " ").back());
    (line.starts_with("size") ? size : minimum) = Amount{value.value_or(0)};
  }
  return {size - minimum, minimum};
}

MemoryInfo parse_meminfo(std::string_view text, const ZfsCache& zfs) {
  const auto total = keyed_amount(text, "MemTotal");
  if (!total || total->is_zero()) throw failure("meminfo shows no MemTotal");
  MemoryInfo info{
      *total, keyed_amount(text, "MemAvailable"),
      sum_of(text, {"MemFree", "Active(file)", "Inactive(file)", "SReclaimable"}) + zfs.reclaimable,
      sum_of(text, {"SUnreclaim", "KernelStack", "PageTables", "Percpu"}), zfs};
  if (info.available) *info.available += std::min(zfs.reclaimable, *total - *info.available);
  return info;
}

}  // namespace allot::cgroups
