#include "lib/files/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "lib/errors/error.h"
#include "lib/files/descriptor.h"

namespace allot {
namespace {

// The depth is limited because each level keeps a file descriptor open.
constexpr int kMaxDepth = 256;

using Folder = std::unique_ptr<DIR, int (*)(DIR*)>;

bool stat_entry(int parent, const char* name, int flags, struct statx& entry) {
  return ::statx(parent, name, flags | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
                 STATX_TYPE | STATX_BLOCKS | STATX_NLINK | STATX_INO, &entry) == 0;
}

Folder open_folder(int parent, const char* name) {
  Descriptor file{::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  struct statx entry {};
  const bool usable = file && stat_entry(file.get(), "", AT_EMPTY_PATH, entry) &&
                      (parent == AT_FDCWD || (entry.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0);
  return {usable ? ::fdopendir(file.release()) : nullptr, &::closedir};
}

const char* next_name(const Folder& folder) {
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") return entry->d_name;
  }
  return nullptr;
}

bool walk(const Folder& folder, const std::string& path, int depth,
          const std::function<bool(const TreeEntry&)>& visit) {
  constexpr std::int64_t kBlock = 512;
  while (const char* name = next_name(folder)) {
    struct statx entry {};
    if (!stat_entry(::dirfd(folder.get()), name, 0, entry)) continue;
    const bool is_folder = S_ISDIR(entry.stx_mode);
    const std::int64_t links = is_folder ? 1 : std::max(entry.stx_nlink, 1U);
    if (!visit({path, name, static_cast<std::int64_t>(entry.stx_blocks) * kBlock / links}) ||
        (is_folder && depth < kMaxDepth &&
         !walk(open_folder(::dirfd(folder.get()), name), path + "/" + name, depth + 1, visit))) {
      return false;
    }
  }
  return true;
}

// Removes what is in `folder`. Folders deeper than the limit are moved up into `top` instead, for a
// later pass. Returns whether any was moved.
bool empty_folder(const Folder& folder, int top, int depth) {
  bool moved = false;
  while (const char* name = next_name(folder)) {
    const int parent = ::dirfd(folder.get());
    if (::unlinkat(parent, name, 0) == 0) continue;
    if (struct statx entry{}; depth >= kMaxDepth && stat_entry(parent, name, 0, entry)) {
      moved |= ::renameat(parent, name, top, fmt::format("deep-{}", entry.stx_ino).c_str()) == 0;
      continue;
    }
    moved |= empty_folder(open_folder(parent, name), top, depth + 1);
    ::unlinkat(parent, name, AT_REMOVEDIR);
  }
  return moved;
}

}  // namespace

void walk_tree(const std::string& top, const std::function<bool(const TreeEntry&)>& visit) {
  walk(open_folder(AT_FDCWD, top.c_str()), top == "/" ? "" : top, 0, visit);
}

void remove_tree(const std::string& top) {
  while (const Folder folder = open_folder(AT_FDCWD, top.c_str())) {
    if (!empty_folder(folder, ::dirfd(folder.get()), 0)) break;
  }
  ::remove(top.c_str());
}

}  // namespace allot
