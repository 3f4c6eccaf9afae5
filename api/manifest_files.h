#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"

namespace allot::api {

// The most bytes in all the files of one `allot apply`, and of one `allot plan`.
inline constexpr std::size_t kLargestApply = std::size_t{4} << 20;
inline constexpr std::size_t kLargestPlan = std::size_t{32} << 20;

// A YAML or JSON file of documents, such as Workloads and Tenants.
struct ManifestFile {
  std::string name;
  std::string text;
};

}  // namespace allot::api
