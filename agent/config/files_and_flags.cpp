#include "agent/config/files_and_flags.h"

#include <algorithm>

#include "agent/config/keys.h"
#include "agent/config/settings_file.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/yaml/yaml_tree.h"

namespace allot::agent {
namespace {

constexpr const char* kDefaultFile = "/etc/allot/config.yaml";
constexpr const char* kDefaultFolder = "/etc/allot/config.d";
constexpr int kDeepestDropIn = 4;

// Appends the drop-ins in `folder` to `files`. As in kubelet, *.conf files count in subfolders too.
// YAML and JSON files count only at the top level.
void find_drop_ins(const std::string& folder, int depth, std::vector<std::string>& files) {
  for (const std::string& name : list_folder(folder)) {
    if (name.starts_with('.')) continue;  // such as an editor's swap file
    const std::string path = fmt::format("{}/{}", folder, name);
    const bool is_yaml_or_json =
        name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json");
    if (name.ends_with(".conf") || (is_yaml_or_json && depth == 0)) {
      files.push_back(path);
    } else if (depth < kDeepestDropIn) {
      find_drop_ins(path, depth + 1, files);
    }
  }
}

}  // namespace

Assignments read_flags(const Arguments& arguments) {
  Assignments assignments;
  for (const auto& [flag, value] : arguments.flags()) {
    const auto key = std::ranges::find(all_keys(), flag, &Key::flag);
    if (key == all_keys().end()) continue;
    const auto earlier = std::ranges::find(assignments, key->name, &Assignment::key);
    if (key->syntax == ValueSyntax::kList && earlier != assignments.end()) {
      earlier->text = fmt::format("{},{}", earlier->text.value_or(""), value);
    } else {
      std::ranges::move(assignments_from_text(*key, value, "--" + flag),
                        std::back_inserter(assignments));
    }
  }
  return assignments;
}

std::vector<Flag> settings_flags() {
  std::vector<Flag> flags{
      {"config", kDefaultFile, "the settings file: allot's own or a KubeletConfiguration"},
      {"config-dir", kDefaultFolder, "the folder of drop-ins"},
  };
  for (const Key& key : all_keys()) {
    const bool needs_quotes = key.syntax == ValueSyntax::kThresholds;
    flags.push_back({std::string(key.flag),
                     needs_quotes ? fmt::format("'{}'", key.example) : std::string(key.example),
                     std::string(key.help), key.syntax == ValueSyntax::kSwitch});
  }
  flags.push_back({"within-cgroup", "PATH|self", "take this cgroup's limits as capacity"});
  flags.push_back({"root", "DIR", "read proc/, sys/ and run/ under DIR, and enforce nothing"});
  flags.push_back(
      {"state-dir", api::kDefaultStateDir, "the agent's state; also ephemeral-storage"});
  flags.push_back(api::run_dir_flag());
  return flags;
}

Assignments read_files_and_flags(const Arguments& arguments, DefaultFiles defaults) {
  Assignments assignments;
  as_bad_input([&] {
    std::vector<std::string> files = arguments.all("config");
    for (const std::string& folder : arguments.all("config-dir")) {
      api::require_folder("config-dir", folder);
      find_drop_ins(folder, 0, files);
    }
    if (defaults == DefaultFiles::kRead && !arguments.has("config") &&
        !arguments.has("config-dir")) {
      if (path_exists(kDefaultFile)) files.emplace_back(kDefaultFile);
      find_drop_ins(kDefaultFolder, 0, files);
    }
    for (const std::string& file : files) {
      read_documents(read_file(file, kLargestYamlFile), file, assignments);
    }
  });
  std::ranges::move(read_flags(arguments), std::back_inserter(assignments));
  return assignments;
}

}  // namespace allot::agent
