#pragma once

#include "lib/event/event_loop.h"
#include "resources/resource.h"

namespace allot::agent {

// One attempt to read the outer agent's figure. An error of bad input means that the source was
// reached, and that what it said is wrong.
struct SourceReading {
  Outcome error;
  Resources figure;
};
using OnReading = std::function<void(const Outcome&, const Resources&)>;

// Follows allocatableFrom until it is destroyed. It reads on a thread, and tells on the loop.
class OuterSource {
 public:
  virtual ~OuterSource() = default;
  // It tells nothing more. Returns whether it can be destroyed without waiting for a read.
  virtual bool stop() = 0;
};

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path, OnReading hear);
std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url, OnReading hear);

inline std::unique_ptr<OuterSource> open_source(EventLoop& loop, const std::string& place,
                                                OnReading hear) {
  return (place.starts_with('/') ? watch_file : poll_mesos)(loop, place, std::move(hear));
}

// The place as it may be shown: a URL loses its password and its query.
std::string source_label(const std::string& place);

}  // namespace allot::agent
