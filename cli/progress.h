#pragma once

#include <fmt/core.h>

#include <future>
#include <string>

namespace allot {

inline void tell_progress(std::string_view text) { fmt::print(stderr, "allot: {}\n", text); }

// Says what is being waited for, if this object lives for more than a second.
class LateNotice {
 public:
  explicit LateNotice(const std::string& text)
      : waiter_(std::async(std::launch::async, [text, ended = ended_.get_future()] {
          if (ended.wait_for(std::chrono::seconds{1}) == std::future_status::timeout)
            tell_progress(text);
        })) {}
  LateNotice(const LateNotice&) = delete;
  LateNotice& operator=(const LateNotice&) = delete;
  ~LateNotice() { ended_.set_value(); }

 private:
  mutable std::promise<void> ended_;
  std::future<void> waiter_;
};

}  // namespace allot
