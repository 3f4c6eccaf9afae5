#include "cluster/quota/quota_reply.h"

#include <set>

#include "cluster/manifests/checks.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

using Type = YamlNode::Type;
constexpr const char* kReply = "reply";

// Renames "mem" to "memory", and gives a bare number of memory the source's unit.
void normalize_memory(const Field& field, api::Quantities& amounts, const std::string& unit) {
  if (const auto brief = amounts.find("mem"); brief != amounts.end()) {
    if (amounts.contains(kMemory)) throw field.refusal("has both mem and memory; keep one");
    const std::string text = brief->second;
    amounts.erase(brief);
    amounts[kMemory] = text;
  }
  const auto memory = amounts.find(kMemory);
  if (memory == amounts.end()) return;
  const auto bare = to_number<double>(trim(memory->second));
  if (!bare || *bare == 0) return;
  if (unit.empty()) {
    throw field.refusal("memory {} is ambiguous; give it a unit, or set the source's memoryUnit",
                        quote(memory->second));
  }
  memory->second = fmt::format("{}{}", trim(memory->second), unit == "B" ? "" : unit);
}

api::TenantSpec read_entry(const YamlNode& node, const std::string& name, const std::string& unit) {
  const std::string label = "tenant " + quote(name);
  const Field field{kReply, label, node};
  if (node.type != Type::kMap) throw field.refusal("is not an object with \"hard\" in it");
  api::TenantSpec tenant;
  read_message(field, tenant, {"name"});
  tenant.set_name(name);
  if (tenant.hard().empty()) throw field["hard"].refusal("is missing or empty");
  if (node.find("maxPriority") != nullptr) {
    throw field["maxPriority"].refusal("can be set only in the Tenant document");
  }
  normalize_memory(field["hard"], *tenant.mutable_hard(), unit);
  if (tenant.has_limit_range()) {
    api::LimitRange& range = *tenant.mutable_limit_range();
    for (api::Quantities* amounts :
         {range.mutable_default_(), range.mutable_min(), range.mutable_max()}) {
      normalize_memory(field["limitRange"], *amounts, unit);
    }
  }
  check(field, tenant);
  return tenant;
}

}  // namespace

std::vector<api::TenantSpec> parse_quota_reply(const std::string& text,
                                               const std::string& memory_unit) {
  // Require a closing bracket. The YAML parser would accept other text even if it were truncated.
  const std::string_view body = trim(text);
  const auto documents =
      body.ends_with('}') || body.ends_with(']')
          ? parse_yaml(text, kReply,
                       {kLargestQuotaReply / 2, kLargestQuotaReply, kLargestQuotaReply})
          : std::vector<YamlNode>{};
  if (documents.size() != 1) throw bad_input("the reply is not one whole JSON object or list");

  std::vector<api::TenantSpec> tenants;
  std::set<std::string> names;
  const auto add = [&](const YamlNode& node, const std::string& name) {
    tenants.push_back(read_entry(node, name, memory_unit));
    if (!names.insert(name).second) throw bad_input("the reply names {} twice", quote(name));
  };
  const YamlNode& top = documents[0];
  for (const YamlNode& entry :
       top.type == Type::kList ? std::span{top.children} : std::span{&top, 1}) {
    if (entry.type != Type::kMap)
      throw bad_input("{}:{}: an entry is not an object", kReply, entry.line);
    if (const YamlNode* name = entry.find("name"); name != nullptr && name->type == Type::kScalar) {
      add(entry, name->text);
    } else {
      for (const YamlNode& child : entry.children) add(child, child.key);
    }
  }
  return tenants;
}

}  // namespace allot::cluster
