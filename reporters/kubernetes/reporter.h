#pragma once

#include <memory>

#include "reporters/reporter.h"

namespace allot::reporters {

struct KubernetesTarget {
  std::string kubeconfig;
  bool owns_node = false;
  std::string prefix;  // of the extended resources
  std::string agent;   // marks the Node that this agent created
};

// Keeps the Node in step with the latest status, on a thread of its own. Throws if the kubeconfig
// is bad; it is read again before each report, so credentials may rotate.
std::unique_ptr<Reporter> report_to_kubernetes(KubernetesTarget target, Done outcome);

}  // namespace allot::reporters
