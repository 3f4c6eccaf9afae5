#pragma once

#include <functional>
#include <string>
#include <vector>

namespace allot {

// The limits on a file that users write. Nodes and text are counted after aliases are expanded.
inline constexpr std::size_t kLargestYamlFile = std::size_t{256} << 10;
inline constexpr std::size_t kDeepestYaml = 32;
struct YamlLimits {
  std::size_t nodes = 20'000;
  std::size_t text = std::size_t{1} << 20;
  // The most bytes in one bracketed or quoted value, not counting white space. yaml-cpp buffers
  // such a value whole, using up to 250 bytes for each byte, before any other limit can apply.
  std::size_t value = kLargestYamlFile;
  std::size_t nodes_in_document = nodes;
};

// A YAML or JSON value that remembers its line.
struct YamlNode {
  enum class Type { kNull, kScalar, kList, kMap };

  Type type = Type::kNull;
  int line = 0;
  std::string key{};   // in its parent, if that is a map
  std::string text{};  // of a scalar
  std::vector<YamlNode> children{};

  const YamlNode* find(std::string_view child_key) const;
};

// Every document in `text`, with aliases and "<<" expanded. Refuses a repeated key and input past
// the limits above, naming `file` and the line.
std::vector<YamlNode> parse_yaml(const std::string& text, const std::string& file,
                                 YamlLimits limits = {});

// Parses as `parse_yaml` does, but passes each document to `visit`, and holds only one at a time.
void for_each_yaml_document(const std::string& text, const std::string& file, YamlLimits limits,
                            const std::function<void(YamlNode)>& visit);

}  // namespace allot
