#pragma once

#include "api/fields.h"
#include "lib/errors/error.h"

namespace allot::reporters {

// Publishes the node's status to one destination, such as a file, Prometheus or Kubernetes.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Called on the agent's event loop with each change, so it must not wait for anything.
  virtual void report(const api::NodeStatus& status) = 0;
  // True if it works on a thread of its own. It then gives each report's outcome to a callback,
  // from that thread, and `report` does not throw.
  virtual bool is_asynchronous() const { return false; }
  // Called last, when a change of settings turns this reporter off. It is not called when the agent
  // exits.
  virtual void on_disabled() {}
};

}  // namespace allot::reporters
