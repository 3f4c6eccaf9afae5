#include "cluster/manifests/manifests.h"

#include <array>

#include "cluster/manifests/checks.h"

namespace allot::cluster {
namespace {

constexpr std::size_t kLargestDocument = std::size_t{256} << 10;
// Leaves room for the quotes and commas of a document written as JSON.
constexpr std::size_t kLongestValue = 2 * kLargestDocument;
// Such as "a: 1," in a flow map.
constexpr std::size_t kFewestBytesPerValue = 3;

template <typename Message>
Spec read_as(const Field& field) {
  Message message;
  if constexpr (std::is_same_v<Message, api::NodeConfig>) {
    read_message(field, message, {"kind", "settings"});
  } else {
    read_message(field, message, {"kind"});
  }
  if (message.name().empty()) throw field["name"].refusal("is missing; add one");
  if (message.ByteSizeLong() > kLargestDocument) {
    throw field.refusal("is larger than the limit of {} KiB", kLargestDocument >> 10);
  }
  check(field, message);
  return message;
}

struct Kind {
  std::string_view name;
  Spec (*read)(const Field&);
};

constexpr auto kKinds = std::to_array<Kind>({
    {"NodeConfig", read_as<api::NodeConfig>},
    {"Workload", read_as<api::WorkloadSpec>},
    {"Tenant", read_as<api::TenantSpec>},
    {"QuotaSource", read_as<api::QuotaSource>},
    {"RebalancePolicy", read_as<api::RebalancePolicy>},
    {"Node", read_as<api::NodeSpec>},
});

const Kind& kind_of(const YamlNode& node, const std::string& file) {
  const YamlNode* kind = node.type == YamlNode::Type::kMap ? node.find("kind") : nullptr;
  if (kind == nullptr) {
    throw bad_input("{}:{}: the document has no kind; begin it with, say, \"kind: Workload\"", file,
                    node.line);
  }
  std::vector<std::string_view> names;
  for (const Kind& known : kKinds) {
    if (known.name == kind->text) return known;
    names.push_back(known.name);
  }
  throw bad_input("{}:{}: unknown kind {}; {}", file, kind->line, quote(kind->text),
                  did_you_mean(kind->text, names));
}

Document read_document(const YamlNode& node, const std::string& file) {
  const Kind& kind = kind_of(node, file);
  const YamlNode* name = node.find("name");
  const std::string label =
      name == nullptr ? std::string(kind.name) : fmt::format("{} {}", kind.name, quote(name->text));
  Document document{
      kind.read({file, label, node}), std::string(kind.name), "", file, {{"", node.line}}};
  document.name = std::visit([](const auto& spec) { return spec.name(); }, document.spec);
  for (const YamlNode& child : node.children) document.lines[child.key] = child.line;
  return document;
}

}  // namespace

Error Document::refusal(const std::string& key, std::string_view why) const {
  return bad_input("{}:{}: {} {}: {}{}{}", file, lines.at(lines.contains(key) ? key : ""), kind,
                   quote(name), key, key.empty() ? "" : ": ", why);
}

std::vector<Document> read_fleet_documents(std::span<const api::ManifestFile> files,
                                           std::size_t largest) {
  std::vector<Document> documents;
  std::map<std::pair<std::string, std::string>, std::size_t> seen;
  std::size_t size = 0;
  const auto add = [&](Document document) {
    const auto [first, fresh] =
        seen.emplace(std::pair{document.kind, document.name}, documents.size());
    if (!fresh) {
      const Document& other = documents[first->second];
      throw document.refusal("name", fmt::format("is already given at {}:{}; keep one", other.file,
                                                 other.lines.at("")));
    }
    documents.push_back(std::move(document));
  };
  for (const api::ManifestFile& file : files) {
    if ((size += file.text.size()) > largest) {
      throw bad_input("{}: the files are larger than the limit of {} MiB", file.name,
                      largest >> 20);
    }
    // Aliases may expand a file, but only so far, whatever the number of files.
    const std::size_t expanded = std::min(largest, 16 * file.text.size() + 256);
    const YamlLimits limits{.nodes = expanded / kFewestBytesPerValue,
                            .text = expanded,
                            .value = kLongestValue,
                            .nodes_in_document = kLargestDocument};
    for_each_yaml_document(file.text, file.name, limits, [&](const YamlNode& node) {
      if (node.type != YamlNode::Type::kNull) add(read_document(node, file.name));
    });
  }
  if (documents.empty()) throw bad_input("the files hold no documents");
  return documents;
}

}  // namespace allot::cluster
