#pragma once

#include "lib/event/event_loop.h"
#include "resources/resource.h"

namespace allot::agent {

// An outer agent is a program, such as a Mesos agent, that decides how much of this machine allot
// may allocate. The setting allocatableFrom names the file or URL where it publishes that.
//
// This is the result of one attempt to read it. An error of kind kBadInput means that the source
// was reached but its content is wrong. Any other error means that it was not reached.
struct SourceReading {
  Outcome error;
  Resources allocatable;
};
using OnReading = std::function<void(const SourceReading&)>;

// Keeps reading allocatableFrom on a thread of its own, and calls OnReading on the event loop.
class OuterSource {
 public:
  virtual ~OuterSource() = default;
  // Ends the calls to OnReading. Returns whether the source can now be destroyed without waiting
  // for a read. It may be called again until it returns true.
  virtual bool stop() = 0;
};

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path,
                                        OnReading on_reading);
std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url,
                                        OnReading on_reading);

// The path or URL in a form that is safe to show: a URL loses its credentials and its query.
std::string source_label(const std::string& location);

}  // namespace allot::agent
