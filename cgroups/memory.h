#pragma once

#include <optional>
#include <string_view>

#include "resources/amount.h"

// Turns the kernel's memory counters into what is in use and what can be reclaimed.
namespace allot::cgroups {

// The number after `key` in text with one "key value" or "Key: value kB" on each line. A value in
// kB is converted to bytes.
std::optional<Amount> keyed_amount(std::string_view text, std::string_view key);

// One cgroup's memory. Hugetlb pages are a resource of their own, so only `hugetlb` counts them.
struct MemoryUse {
  Amount charged{};  // memory.current, without `hugetlb`

  // Memory that the kernel cannot simply drop: `charged`, minus clean page cache and reclaimable
  // slab, plus swap.
  Amount usage{};
  Amount dirty{};    // the part of `usage` that is on its way to disk
  Amount cache{};    // the part of `charged` that is page cache or reclaimable slab, clean or dirty
  Amount shared{};   // the part of `charged` that is in tmpfs or shared memory segments
  Amount hugetlb{};  // zero unless the kernel charges these pages to memory.current
  // What reclaim has looked at, and what it has freed, since the cgroup was made.
  Amount scanned_pages{};
  Amount reclaimed_pages{};

  // What counts against allocatable. Dirty pages do not: they will be written soon, and can then be
  // reclaimed.
  Amount working() const { return usage - dirty; }
  // The same without what is in swap.
  Amount resident() const { return charged - cache; }
};

// `current`, `stat` and `swap` are memory.current, memory.stat and memory.swap.current. Linux 6.7
// to 6.12 can charge hugetlb pages without listing them in memory.stat. They are then what its
// fields leave unexplained, up to `most_unlisted_hugetlb`.
MemoryUse parse_memory_use(Amount current, std::string_view stat, Amount swap,
                           Amount most_unlisted_hugetlb = {});

// The whole machine's hugetlb pages that are in use, from the text of /proc/meminfo.
Amount hugetlb_in_use(std::string_view meminfo);

// ZFS keeps its cache, the ARC, outside the page cache, so /proc/meminfo counts it as used.
struct ZfsCache {
  Amount reclaimable{};
  Amount minimum{};  // the size below which ZFS does not shrink it
};

ZfsCache parse_arcstats(std::string_view text);

// The whole machine's memory. `available` and `free_or_cache` include the reclaimable ZFS cache.
struct MemoryInfo {
  Amount total{};
  std::optional<Amount> available{};  // the kernel's estimate, MemAvailable
  Amount free_or_cache{};             // free pages, file cache and reclaimable slab
  Amount kernel{};                    // unreclaimable slab, stacks, page tables and per-CPU data
  ZfsCache zfs{};

  // What no workload can have because it is in use, or is among the `free_reserve` of pages that
  // the kernel keeps free. MemAvailable alone would overstate that: it holds back part of the
  // cache.
  Amount unusable(Amount free_reserve) const {
    return total - std::max(available.value_or(Amount{}), free_or_cache - free_reserve);
  }
};

MemoryInfo parse_meminfo(std::string_view text, const ZfsCache& zfs = {});

}  // namespace allot::cgroups
