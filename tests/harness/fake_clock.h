#pragma once

#include "lib/event/event_loop.h"

namespace allot {

// A clock that moves only when the test sets it.
class FakeClock final : public Clock {
 public:
  Instant now() const override { return now_; }
  WallTime wall_time() const override {
    return from_seconds(1'800'000'000) + now_.time_since_epoch();
  }
  void set(Instant now) { now_ = now; }

 private:
  Instant now_{std::chrono::hours{1}};
};

}  // namespace allot
