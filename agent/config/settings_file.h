#pragma once

#include <string>

#include "agent/config/settings.h"
#include "lib/yaml/yaml_tree.h"

namespace allot::agent {

// Appends what the documents of one file say. Each is allot's own or a KubeletConfiguration;
// those of another kind are skipped.
void read_documents(const std::string& text, const std::string& file, Assignments& assignments);

// What a map of allot's own keys says.
Assignments read_settings(const YamlNode& map, const std::string& file);

}  // namespace allot::agent
