#pragma once

#include <span>
#include <variant>

#include "api/manifest_files.h"
#include "lib/errors/error.h"

namespace allot::cluster {

using Spec = std::variant<api::NodeConfig, api::WorkloadSpec, api::TenantSpec, api::QuotaSource,
                          api::RebalancePolicy, api::NodeSpec>;

// Checked as far as it can be alone, with its amounts in canonical form.
struct Document {
  Spec spec;
  std::string kind;  // "Workload"
  std::string name;
  std::string file;
  std::map<std::string, int> lines;  // of its own keys, and of itself under ""

  Error refusal(const std::string& key, std::string_view why) const;
};

// Refuses the lot, naming the document, line and field, if any is wrong or given twice.
std::vector<Document> read_fleet_documents(std::span<const api::ManifestFile> files,
                                           std::size_t largest);

}  // namespace allot::cluster
