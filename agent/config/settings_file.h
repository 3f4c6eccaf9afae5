#pragma once

#include <string>

#include "agent/config/settings.h"
#include "lib/yaml/yaml_tree.h"

namespace allot::agent {

// Appends the settings in one YAML file to `assignments`. A document without a `kind` holds allot's
// keys, and a KubeletConfiguration holds kubelet's. Other kinds are skipped, but a file that has
// only those is refused.
void read_documents(const std::string& text, const std::string& file, Assignments& assignments);

// Reads a YAML map of allot's keys, such as the settings of a NodeConfig.
Assignments read_settings(const YamlNode& map, const std::string& file);

}  // namespace allot::agent
