#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/files/descriptor.h"

// Paths are plain strings: the kernel's files are read often, and std::filesystem::path allocates
// for every component.
namespace allot {

// The default limit on a read. It fits the mountinfo of a machine with tens of thousands of mounts.
inline constexpr std::size_t kLargestFile = std::size_t{64} << 20;

// Reads to the end. Throws past `limit` bytes. `name` is for messages.
std::string read_all(const Descriptor& file, std::string_view name, std::size_t limit);

// The contents, or nothing if the file is not there (or its cgroup has just been removed).
std::optional<std::string> read_if_present(const std::string& path,
                                           std::size_t limit = kLargestFile);
std::string read_file(const std::string& path, std::size_t limit = kLargestFile);

bool path_exists(const std::string& path);

enum class Entries { kAll, kFolders };
// The sorted names in a folder; none if it is not there.
std::vector<std::string> list_folder(const std::string& path, Entries which = Entries::kAll);

// Makes the folder and its parents. `mode` applies to the folder itself if it is new.
void make_folder(const std::string& path, mode_t mode = 0755);

enum class Survives { kCrash, kPowerCut };
// Who owns a replaced file. kAsBefore keeps the old owner, for when root rewrites a user's file.
enum class Owner { kCaller, kAsBefore };
// Replaces a file atomically: readers see the old contents or the new, never a part. With kPowerCut
// it also calls fsync, and so waits for the disk.
void replace_file(const std::string& path, std::string_view contents, Survives survives,
                  mode_t mode = 0644, Owner owner = Owner::kCaller);

// Removes a file or an empty folder. A folder that is not empty is left, without an error.
void remove_if_present(const std::string& path);

std::string parent_of(std::string_view path);
// Whether `path` is `ancestor` or lies below it. Neither may end in a slash.
bool is_within(const std::string& path, const std::string& ancestor);
std::string_view name_of(std::string_view path);

}  // namespace allot
