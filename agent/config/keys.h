#pragma once

#include <span>
#include <string_view>

#include "agent/config/settings.h"

namespace allot::agent {

// How the value of a setting is written.
enum class ValueSyntax {
  kScalar,
  kSwitch,      // its flag needs no value
  kList,        // such as "a,b"
  kMap,         // such as "a=1,b=2"
  kThresholds,  // such as "a<1,b<2"
};

// One setting. To add one, add a row in keys.cpp, which gives it a file key, a flag and help.
struct Key {
  std::string_view name;
  std::string_view flag;
  ValueSyntax syntax;
  std::string_view example;
  std::string_view help;
  void (*apply)(const Assignment&, Settings&);
  std::string_view alias_of{};  // the key of which this one is another spelling
};

std::span<const Key> all_keys();

// Throws for an unknown name, and suggests the nearest one.
const Key& find_key(std::string_view name);

// Splits text in the flag's syntax, such as "cpu=1, memory=1Gi,", into assignments.
Assignments assignments_from_text(const Key& key, std::string_view text, const std::string& source);

}  // namespace allot::agent
