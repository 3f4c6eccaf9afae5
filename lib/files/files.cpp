#include "lib/files/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "lib/errors/error.h"

namespace allot {
namespace {

// cgroupfs answers ENODEV once a file's cgroup is being removed.
bool means_not_found(int number) {
  return number == ENOENT || number == ENOTDIR || number == ENODEV;
}

std::optional<std::string> read_to_end(const Descriptor& file, std::string_view name,
                                       std::size_t limit) {
  std::string text;
  std::array<char, 8192> buffer;
  while (true) {
    const ssize_t got = ::read(file.get(), buffer.data(), buffer.size());
    if (got == 0) return text;
    if (got > 0) {
      text.append(buffer.data(), static_cast<std::size_t>(got));
    } else if (means_not_found(errno)) {
      return std::nullopt;
    } else if (errno != EINTR) {
      throw os_failure(fmt::format("cannot read {}", name));
    }
    if (text.size() > limit) {
      const bool is_large = limit >= std::size_t{1} << 20;
      throw bad_input("{} is larger than the limit of {} {}", name, limit >> (is_large ? 20 : 10),
                      is_large ? "MiB" : "KiB");
    }
  }
}

void write_all(const Descriptor& file, std::string_view contents, const std::string& path) {
  while (!contents.empty()) {
    const ssize_t wrote = ::write(file.get(), contents.data(), contents.size());
    if (wrote < 0) throw os_failure("cannot write " + path);
    contents.remove_prefix(static_cast<std::size_t>(wrote));
  }
}

}  // namespace

std::string read_all(const Descriptor& file, std::string_view name, std::size_t limit) {
  auto text = read_to_end(file, name, limit);
  if (!text) throw failure("{} vanished while it was being read", name);
  return std::move(*text);
}

std::optional<std::string> read_if_present(const std::string& path, std::size_t limit) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (file) return read_to_end(file, path, limit);
  if (means_not_found(errno)) return std::nullopt;
  throw os_failure("cannot read " + path);
}

std::string read_file(const std::string& path, std::size_t limit) {
  auto text = read_if_present(path, limit);
  if (!text) throw os_failure("cannot read " + path, ENOENT);
  return std::move(*text);
}

bool path_exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

std::vector<std::string> list_folder(const std::string& path, Entries which) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder{::opendir(path.c_str()), &::closedir};
  if (!folder && means_not_found(errno)) return {};
  if (!folder) throw os_failure("cannot list " + path);
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    if (which == Entries::kAll || entry->d_type == DT_DIR) names.emplace_back(name);
  }
  std::ranges::sort(names);
  return names;
}

void make_folder(const std::string& path, mode_t mode) {
  if (path_exists(path)) return;
  make_folder(parent_of(path));
  // The chmod overrides the umask.
  if (::mkdir(path.c_str(), mode) == 0 ? ::chmod(path.c_str(), mode) != 0 : errno != EEXIST) {
    throw os_failure("cannot make the folder " + path);
  }
}

void replace_file(const std::string& path, std::string_view contents, Survives survives,
                  mode_t mode, Owner owner) {
  // The temporary file has a fixed name, so that repeated crashes leave at most one behind.
  const std::string temporary = path + ".new";
  ::unlink(temporary.c_str());
  const Descriptor file{::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!file || ::fchmod(file.get(), mode) != 0) throw os_failure("cannot write " + path);
  if (struct stat old{}; owner == Owner::kAsBefore && (::stat(path.c_str(), &old) != 0 ||
                                                       ::fchown(file.get(), old.st_uid, -1) != 0)) {
    throw os_failure("cannot write " + path);
  }
  write_all(file, contents, path);
  const bool durable = survives == Survives::kPowerCut;
  if ((durable && ::fsync(file.get()) != 0) || ::rename(temporary.c_str(), path.c_str()) != 0) {
    throw os_failure("cannot write " + path);
  }
  if (!durable) return;
  const Descriptor folder{::open(parent_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder || ::fsync(folder.get()) != 0) throw os_failure("cannot write " + path);
}

void remove_if_present(const std::string& path) {
  if (::remove(path.c_str()) == 0 || means_not_found(errno) || errno == ENOTEMPTY) return;
  throw os_failure("cannot remove " + path);
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(const std::string& path, const std::string& ancestor) {
  return (path + "/").starts_with(ancestor + "/");
}

}  // namespace allot
