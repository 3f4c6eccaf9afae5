#pragma once

#include <cstdint>
#include <functional>
#include <string>

// Walks folders that an untrusted user may be changing at the same time. No walk follows a symbolic
// link or enters another mount, even if entries are renamed during it.
namespace allot {

struct TreeEntry {
  const std::string& folder;
  const char* name;
  std::int64_t bytes;  // the space used on disk, divided by a file's number of hard links
};

// Visits what is below `top`, down to a depth of some hundreds, until `visit` returns false.
void walk_tree(const std::string& top, const std::function<bool(const TreeEntry&)>& visit);

// Removes `top` and all below it, at any depth. What cannot be removed is left.
void remove_tree(const std::string& top);

}  // namespace allot
