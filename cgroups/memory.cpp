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

// Linux 6.7 to 6.12 can charge hugetlb pages, but do not list them in memory.stat. There they are
// what its other fields leave unexplained.
Amount hugetlb_in(Amount current, std::string_view stat) {
  if (const auto listed = keyed_amount(stat, "hugetlb")) return *listed;
  return (current - sum_of(stat, {"anon", "file", "kernel", "sock", "swapcached"}))
      .rounded_down_to(2_MiB);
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
                           bool charges_hugetlb) {
  const auto active = keyed_amount(stat, "active_file");
  const auto inactive = keyed_amount(stat, "inactive_file");
  // Without these fields, page cache would count as usage and could get a workload evicted.
  if (!active || !inactive) throw failure("memory.stat does not show the file cache");
  const Amount files = *active + *inactive;
  const Amount dirty = std::min(files, sum_of(stat, {"file_dirty", "file_writeback"}));
  MemoryUse use{.shared = sum_of(stat, {"shmem"}),
                .hugetlb = charges_hugetlb ? hugetlb_in(current, stat) : Amount{},
                .reclaimed_pages = sum_of(stat, {"pgsteal"})};
  use.charged = current - use.hugetlb;
  use.cache = std::min(use.charged, files + sum_of(stat, {"slab_reclaimable"}));
  // A page in the swap cache is charged both as memory and as swap. So is a page in zswap, whose
  // compressed copy is in memory.
  use.usage = use.resident() + dirty + (swap - sum_of(stat, {"swapcached", "zswap"}));
  use.dirty = dirty;
  return use;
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
