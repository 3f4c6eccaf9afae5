#pragma once

#include <memory>

#include "reporters/reporter.h"

namespace allot::reporters {

struct KubernetesTarget {
  std::string kubeconfig;
  bool owns_node = false;
  std::string prefix;  // the domain in the extended resources' names, such as "example.com"
  std::string agent;   // this agent's id, kept in an annotation of the Node that it creates
};

// Keeps the Node in step with the latest status, on a thread of its own. Throws if the kubeconfig
// is bad; it is read again before each report, so credentials may rotate.
std::unique_ptr<Reporter> report_to_kubernetes(KubernetesTarget target, Done outcome);

}  // namespace allot::reporters
