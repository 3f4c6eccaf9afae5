#include "cgroups/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::cgroups {
namespace {

Amount parse_limit(std::string_view text, const std::string& path) {
  // v1 has no "max": it shows -1, or the largest multiple of the page size.
  constexpr std::uint64_t kUnlimitedAbove = std::uint64_t{1} << 62U;
  if (text == "max" || text == "-1") return Amount::unlimited();
  const auto number = to_number<std::uint64_t>(text);
  if (!number) throw failure("{} holds {}, not a number", path, quote(text));
  return *number > kUnlimitedAbove ? Amount::unlimited()
                                   : Amount{static_cast<std::int64_t>(*number)};
}

bool write_to(const std::string& path, std::string_view text) {
  const Descriptor file{::open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)};
  return file && ::write(file.get(), text.data(), text.size()) == std::ssize(text);
}

}  // namespace

std::optional<Amount> read_amount(const std::string& path) {
  const auto text = read_if_present(path);
  if (!text) return std::nullopt;
  return parse_limit(trim(*text), path);
}

// Where a controller is off, whoever owns the cgroup can give a child the name of one of its files.
std::optional<Amount> Cgroup::amount(std::string_view name) const {
  try {
    return read_amount(file(name));
  } catch (const Error&) {
    if (std::error_code unknown; std::filesystem::is_directory(file(name), unknown))
      return std::nullopt;
    throw;
  }
}

std::string Cgroup::file(std::string_view name) const {
  return fmt::format("{}/{}", folder_, name);
}

bool Cgroup::exists() const { return path_exists(folder_); }

std::vector<Cgroup> Cgroup::children() const {
  std::vector<Cgroup> children;
  // A folder without subfolders has two links. That is far cheaper to ask than its many files.
  if (struct stat own{}; ::stat(folder_.c_str(), &own) == 0 && own.st_nlink == 2) return children;
  for (const std::string& name : list_folder(folder_, Entries::kFolders)) {
    children.emplace_back(file(name), meminfo_);
  }
  return children;
}

std::optional<Amount> Cgroup::memory_limit() const {
  const auto limit = amount("memory.max");
  return limit ? limit : amount("memory.limit_in_bytes");
}

std::optional<Amount> Cgroup::cpu_quota() const {
  std::optional<Amount> quota;
  std::optional<Amount> period;
  if (const auto text = read_if_present(file("cpu.max"))) {
    const auto both = cut(trim(*text), ' ').value_or(std::pair{trim(*text), "100000"});
    quota = parse_limit(both.first, file("cpu.max"));
    period = parse_limit(both.second, file("cpu.max"));
  } else {
    quota = amount("cpu.cfs_quota_us");
    period = amount("cpu.cfs_period_us");
  }
  if (!quota || !period || period->is_zero()) return std::nullopt;
  return quota->scaled((1_cpus).count(), period->count());
}

std::optional<CpuSet> Cgroup::effective_cpus() const {
  for (const char* name : {"cpuset.cpus.effective", "cpuset.effective_cpus", "cpuset.cpus"}) {
    const auto text = read_if_present(file(name));
    if (text && !trim(*text).empty()) return parse_cpu_set(*text);
  }
  return std::nullopt;
}

std::optional<Amount> Cgroup::hugepage_limit(Amount page_size) const {
  const auto [unit, suffix] = page_size >= 1_GiB   ? std::pair{1_GiB, "GB"}
                              : page_size >= 1_MiB ? std::pair{1_MiB, "MB"}
                                                   : std::pair{1_KiB, "KB"};
  const std::string stem = fmt::format("hugetlb.{}{}", page_size.count() / unit.count(), suffix);
  const auto limit = amount(stem + ".max");
  return limit ? limit : amount(stem + ".limit_in_bytes");
}

std::optional<Amount> Cgroup::working_memory() const {
  if (const auto use = memory_use()) return use->working();
  const auto charged = amount("memory.usage_in_bytes");
  const std::string stat = read_if_present(file("memory.stat")).value_or("");
  const auto active = keyed_amount(stat, "total_active_file");
  const auto inactive = keyed_amount(stat, "total_inactive_file");
  if (!charged || !active || !inactive) return std::nullopt;
  return *charged - *active - *inactive;
}

std::optional<Duration> Cgroup::cpu_time() const {
  const auto unified = keyed_amount(read_if_present(file("cpu.stat")).value_or(""), "usage_usec");
  if (unified) return Duration{unified->count()};
  const auto nanoseconds = amount("cpuacct.usage");
  return nanoseconds ? std::optional{Duration{nanoseconds->count() / 1000}} : std::nullopt;
}

bool Cgroup::is_populated() const {
  const auto events = read_if_present(file("cgroup.events"));
  return events && keyed_amount(*events, "populated") == Amount{1};
}

std::optional<MemoryUse> Cgroup::memory_use() const {
  // The files are not one snapshot. Taking the smaller of two readings around memory.stat keeps
  // cache that came or went in between from counting as usage.
  const auto before = amount("memory.current");
  const auto stat = read_if_present(file("memory.stat"));
  const auto swap = amount("memory.swap.current");
  const auto after = amount("memory.current");
  if (!before || !stat || !after) return std::nullopt;
  const bool hides_hugetlb = !meminfo_.empty() && !keyed_amount(*stat, "hugetlb");
  const Amount unlisted = hides_hugetlb ? hugetlb_in_use(read_file(meminfo_)) : Amount{};
  return at_place(folder_, [&] {
    return parse_memory_use(std::min(*before, *after), *stat, swap.value_or(Amount{}), unlisted);
  });
}

std::optional<Cgroup::Stall> Cgroup::memory_stall(std::string_view kind) const {
  std::string text;
  try {
    text = read_file(file("memory.pressure"));
  } catch (const Error&) {
    return std::nullopt;  // With psi=0 the file is there and cannot be read.
  }
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, " =");
    if (words.size() <= 2 || words[0] != kind) continue;
    const auto percent = to_number<double>(words[2]);
    const auto total = to_number<std::int64_t>(words.back());
    if (percent && total) return Stall{*percent, *total};
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Cgroup::id() const {
  struct stat folder {};
  if (::stat(folder_.c_str(), &folder) != 0) return std::nullopt;
  return folder.st_ino;
}

std::optional<uid_t> Cgroup::owner(std::string_view name) const {
  struct stat entry {};
  if (::stat(file(name).c_str(), &entry) != 0) return std::nullopt;
  return entry.st_uid;
}

bool Cgroup::kill() const { return write_to(file("cgroup.kill"), "1"); }

bool Cgroup::lift_memory_high() const { return write_to(file("memory.high"), "max"); }

}  // namespace allot::cgroups
