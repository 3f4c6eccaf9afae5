#pragma once

#include <fmt/core.h>

#include <future>
#include <string>

namespace allot::cli {

inline void print_progress(std::string_view text) { fmt::print(stderr, "allot: {}\n", text); }

// Says what is being waited for, if this object lives for more than a second.
class DelayedNotice {
 public:
  explicit DelayedNotice(const std::string& text)
      : waiter_(std::async(std::launch::async, [text, ended = ended_.get_future()] {
          if (ended.wait_for(std::chrono::seconds{1}) == std::future_status::timeout)
            print_progress(text);
        })) {}
  DelayedNotice(const DelayedNotice&) = delete;
  DelayedNotice& operator=(const DelayedNotice&) = delete;
  ~DelayedNotice() { ended_.set_value(); }

 private:
  mutable std::promise<void> ended_;
  std::future<void> waiter_;
};

}  // namespace allot::cli
