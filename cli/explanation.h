#pragma once

#include "api/fields.h"

namespace allot::cli {

// The subtraction for each resource, the thresholds, and the limits that follow.
std::string explanation(const api::NodeStatus& status);

// Parts that `allot status` shows too.
std::string limits_text(const api::NodeStatus& status);
std::string warnings_text(const api::NodeStatus& status);

// cpu and memory first. Empty hugepage pools are left out.
std::vector<std::string> resources_in_order(const api::NodeStatus& status);

}  // namespace allot::cli
