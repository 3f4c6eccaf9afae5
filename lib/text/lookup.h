#pragma once

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot {

// The row of `table` with this name. Otherwise it throws "unknown NOUN", and suggests a name.
template <typename Table>
const auto& find_by_name(const Table& table, std::string_view noun, std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& row : table) {
    if (row.name == name) return row;
    names.push_back(row.name);
  }
  throw bad_input("unknown {} {}; {}", noun, quote(name), did_you_mean(name, names));
}

}  // namespace allot
