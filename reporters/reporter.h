#pragma once

#include <functional>
#include <optional>
#include <string>

namespace allot {

namespace v1 {
class NodeStatus;
}

// Called, on any thread, with what went wrong in a report, or with nothing.
using ReportOutcome = std::function<void(const std::optional<std::string>&)>;

// Carries NodeStatus to one upstream.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Called on the agent's event loop with each change, so it must not wait for anything.
  virtual void report(const v1::NodeStatus& status) = 0;
  // Whether it works on a thread and tells through a ReportOutcome, instead of by throwing.
  virtual bool answers_later() const { return false; }
  // The last call, when the settings no longer ask for it. The agent's own end is not that.
  virtual void retire() {}
};

}  // namespace allot
