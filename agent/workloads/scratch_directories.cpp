#include "agent/workloads/scratch_directories.h"

#include "agent/workloads/requests.h"
#include "lib/files/files.h"
#include "lib/files/tree.h"
#include "systemd/unit_files.h"

namespace allot::agent {

std::string ScratchDirectories::path_of(const std::string& unit, const std::string& token) const {
  return fmt::format("{}/{}.{}", folder_, unit, token);
}

void ScratchDirectories::create(const std::string& path, uid_t uid, gid_t gid, bool is_sandboxed,
                                Done done) {
  const auto make = [=, this] {
    make_folder(folder_, 0711);
    make_folder(path, 0700);
    if (is_sandboxed) make_folder(path + "/tmp", 01777);
    if (::chown(path.c_str(), uid, gid) != 0) throw os_failure("cannot hand over " + path);
  };
  const std::lock_guard lock{mutex_};
  starting_.insert(path);
  maker_.run(make, std::move(done));
}

void ScratchDirectories::allow_removal(const std::string& path) {
  const std::lock_guard lock{mutex_};
  starting_.erase(path);
}

void ScratchDirectories::remove_orphans() {
  const std::string root = machine_.path("");
  for (const std::string& name : list_folder(folder_)) {
    const std::string path = fmt::format("{}/{}", folder_, name);
    const std::string unit = name.substr(0, name.rfind('.'));
    if (workload_name(unit) == unit) continue;
    if (const std::lock_guard lock{mutex_}; starting_.contains(path)) continue;
    // A unit file without requests in it is one that systemd is still writing, so it counts.
    const auto declared = read_requests(root, unit);
    const bool is_in_use = declared ? path_of(unit, declared->token) == path
                                    : path_exists(systemd::transient_unit_file(root, unit));
    if (!is_in_use) remove_tree(path);
  }
}

ScratchUsage ScratchDirectories::walk() {
  remove_orphans();
  ScratchUsage usage;
  for (const std::string& name : list_folder(folder_)) {
    const std::string path = fmt::format("{}/{}", folder_, name);
    Amount& bytes = usage.by_path[path][kStorage];
    Amount& inodes = usage.by_path[path][kInodes];
    walk_tree(path, [&](const TreeEntry& entry) {
      bytes += Amount{entry.bytes};
      inodes += Amount{1};
      return true;
    });
  }
  usage.disk = machine_.disk_space(folder_);
  return usage;
}

void ScratchDirectories::measure(
    const std::function<void(const Outcome&, const ScratchUsage&)>& done) {
  walker_.compute([this] { return walk(); }, done);
}

}  // namespace allot::agent
