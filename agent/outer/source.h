#pragma once

#include <memory>
#include <optional>

#include "resources/resource.h"
#include "systemd/event_loop.h"

namespace allot {

inline constexpr const char* kNotHeardYet = "NotHeardYet";

// One attempt to read the outer agent's figure.
struct Heard {
  std::optional<Resources> figure{};
  bool reached = false;
  std::string problem{};
};
using Hear = std::function<void(const Heard&)>;

// Follows allocatableFrom until it is destroyed. It reads on a thread, and tells on the loop.
class OuterSource {
 public:
  virtual ~OuterSource() = default;
  // It tells nothing more. Returns whether it can be destroyed without waiting for a read.
  virtual bool stop() = 0;
};

std::unique_ptr<OuterSource> watch_file(EventLoop& loop, const std::string& path, Hear hear);
std::unique_ptr<OuterSource> poll_mesos(EventLoop& loop, const std::string& url, Hear hear);

inline std::unique_ptr<OuterSource> open_source(EventLoop& loop, const std::string& place,
                                                Hear hear) {
  return (place.starts_with('/') ? watch_file : poll_mesos)(loop, place, std::move(hear));
}

// The place as it may be shown: a URL loses its password and its query.
std::string source_label(const std::string& place);

}  // namespace allot
