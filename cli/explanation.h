#pragma once

#include "api/fields.h"

namespace allot::cli {

// The text of `allot explain`: how each resource's allocatable follows from its capacity, the
// eviction thresholds, and the resulting limits.
std::string explanation(const api::NodeStatus& status);

// Parts that `allot status` shows too.
std::string limits_text(const api::NodeStatus& status);
std::string warnings_text(const api::NodeStatus& status);

// The resource names in display order, cpu and memory first. Empty hugepage pools are left out.
std::vector<std::string> resources_in_order(const api::NodeStatus& status);

}  // namespace allot::cli
