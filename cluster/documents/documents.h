#pragma once

#include <span>
#include <variant>

#include "api/documents.pb.h"
#include "errors/error.h"

namespace allot {

// All files of one `allot apply`, or of one `allot plan`.
inline constexpr std::size_t kLargestApply = std::size_t{4} << 20;
inline constexpr std::size_t kLargestPlan = std::size_t{32} << 20;

using Spec = std::variant<v1::NodeConfig, v1::WorkloadSpec, v1::TenantSpec, v1::QuotaSource,
                          v1::RebalancePolicy, v1::NodeSpec>;

// Checked as far as it can be alone, with its amounts in canonical form.
struct Document {
  Spec spec;
  std::string kind;  // "Workload"
  std::string name;
  std::string file;
  std::map<std::string, int> lines;  // of its own keys, and of itself under ""

  Error refusal(const std::string& key, std::string_view why) const;
};

struct SourceFile {
  std::string name;
  std::string text;
};

// Refuses the lot, naming the document, line and field, if any is wrong or given twice.
std::vector<Document> read_fleet_documents(std::span<const SourceFile> files, std::size_t largest);

}  // namespace allot
