#include "agent/workloads/scratch.h"

#include "agent/workloads/booking.h"
#include "files/files.h"
#include "files/tree.h"
#include "systemd/unit_files.h"

namespace allot {

Scratch::Scratch(EventLoop& loop, std::string root, const std::string& state_dir)
    : loop_(loop), root_(std::move(root)), folder_(state_dir + "/scratch") {}

std::string Scratch::path_of(const std::string& unit, const std::string& token) const {
  return fmt::format("{}/{}.{}", folder_, unit, token);
}

void Scratch::create(const std::string& path, uid_t uid, gid_t gid, bool for_guest, Done done) {
  {
    const std::lock_guard lock{mutex_};
    starting_.insert(path);
  }
  maker_.submit([this, path, uid, gid, for_guest, done = std::move(done)] {
    Outcome outcome;
    try {
      make_folder(folder_, 0711);
      make_folder(path, 0700);
      if (for_guest) make_folder(path + "/tmp", 01777);
      if (::chown(path.c_str(), uid, gid) != 0) throw os_failure("cannot hand over " + path);
    } catch (const Error& error) {
      outcome = error;
    }
    loop_.post([done, outcome] { done(outcome); });
  });
}

void Scratch::let_go(const std::string& path) {
  const std::lock_guard lock{mutex_};
  starting_.erase(path);
}

void Scratch::remove_orphans() {
  for (const std::string& name : list_folder(folder_)) {
    const std::string path = fmt::format("{}/{}", folder_, name);
    const std::string unit = name.substr(0, name.rfind('.'));
    if (workload_name(unit) == unit) continue;
    if (const std::lock_guard lock{mutex_}; starting_.contains(path)) continue;
    // A unit whose booking cannot be read yet is one that systemd is still writing.
    const auto booking = read_booking(root_, unit);
    if (booking ? path_of(unit, booking->token) != path
                : !path_exists(transient_unit_file(root_, unit))) {
      remove_tree(path);
    }
  }
}

void Scratch::sweep() {
  walker_.submit([this] { run_guarded([this] { remove_orphans(); }); }, "sweep");
}

void Scratch::measure(std::function<void(std::optional<ScratchUse>)> done) {
  walker_.submit([this, done = std::move(done)] {
    std::optional<ScratchUse> result;
    run_guarded([&] {
      remove_orphans();
      ScratchUse use;
      for (const std::string& name : list_folder(folder_)) {
        const std::string path = fmt::format("{}/{}", folder_, name);
        Amount& bytes = use.by_path[path][kStorage];
        Amount& inodes = use.by_path[path][kInodes];
        walk_tree(path, [&](const TreeEntry& entry) {
          bytes += Amount{entry.bytes};
          inodes += Amount{1};
          return true;
        });
      }
      use.disk = measure_disk(folder_);
      result = std::move(use);
    });
    loop_.post([done, result] { done(result); });
  });
}

}  // namespace allot
