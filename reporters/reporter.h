#pragma once

#include "api/fields.h"
#include "lib/errors/error.h"

namespace allot::reporters {

// Carries NodeStatus to one upstream.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Called on the agent's event loop with each change, so it must not wait for anything.
  virtual void report(const api::NodeStatus& status) = 0;
  // True if it works on a thread of its own. It then gives each report's outcome to a callback,
  // from that thread, and `report` does not throw.
  virtual bool is_asynchronous() const { return false; }
  // The last call, when the settings no longer ask for it. The agent's own end is not that.
  virtual void retire() {}
};

}  // namespace allot::reporters
