#pragma once

#include "lib/errors/error.h"
#include "lib/yaml/yaml_tree.h"

namespace google::protobuf {
class Message;
}

namespace allot::cluster {

// A place in a document, for messages such as `fleet.yaml:7: Workload "web": requests.cpu: ...`.
// It points into the YAML tree.
class Field {
 public:
  Field(std::string_view file, std::string_view document, const YamlNode& node)
      : file_(file), document_(document), node_(&node) {}

  // The field under a key. If the document lacks the key, errors show the parent's line.
  Field operator[](std::string_view key) const;
  Field item(std::size_t index) const;
  // The same as operator[], for a child node that the caller already has.
  Field entry(const YamlNode& child) const;

  const YamlNode& node() const { return *node_; }
  std::string_view file() const { return file_; }
  std::string place() const;

  template <typename... Args>
  Error refusal(fmt::format_string<Args...> format, Args&&... args) const {
    return bad_input("{}: {}", place(), fmt::format(format, std::forward<Args>(args)...));
  }
  // Runs `step`. Any Error that it throws becomes one of bad input, with this field's place in
  // front.
  template <typename Step>
  auto check(const Step& step) const {
    try {
      return step();
    } catch (const Error& error) {
      throw refusal("{}", error.what());
    }
  }

 private:
  std::string_view file_;
  std::string_view document_;
  const YamlNode* node_;
  std::string path_;
};

// Fills a message from a map, by its fields' JSON names. Keys in `others` are left to the caller;
// any other unknown one is refused, with the nearest match.
void read_message(const Field& field, google::protobuf::Message& message,
                  std::initializer_list<std::string_view> others = {});

}  // namespace allot::cluster
