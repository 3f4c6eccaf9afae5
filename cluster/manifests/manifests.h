#pragma once

#include <span>
#include <variant>

#include "api/manifest_files.h"
#include "lib/errors/error.h"

namespace allot::cluster {

using Spec = std::variant<api::NodeConfig, api::WorkloadSpec, api::TenantSpec, api::QuotaSource,
                          api::RebalancePolicy, api::NodeSpec>;

// One YAML document of a manifest file, validated on its own and with its amounts in canonical
// form.
struct Document {
  Spec spec;
  std::string kind;  // such as "Workload"
  std::string name;
  std::string file;
  // The line of each top-level key. The document's own first line is under "".
  std::map<std::string, int> lines;

  Error refusal(const std::string& key, std::string_view why) const;
};

// Parses files of at most `largest` bytes in all. If any document is wrong or given twice, it
// throws an error that names the document, line and field.
std::vector<Document> read_fleet_documents(std::span<const api::ManifestFile> files,
                                           std::size_t largest);

}  // namespace allot::cluster
