#pragma once

#include "api/fields.h"
#include "api/history.pb.h"
#include "lib/event/event_loop.h"
#include "lib/text/duration.h"

namespace allot::agent {

inline constexpr std::chrono::seconds kHistoryPeriod = std::chrono::minutes{30};

// Two weeks of what the system used, kept in the state directory.
class UsageHistory {
 public:
  UsageHistory(BackgroundThread& disk, const std::string& state_dir);

  // `span` is how long the sample stands for. Saves when a period ends.
  void record(const Resources& system, Duration span, WallTime now);
  void save();
  const api::History& periods() const { return history_; }

 private:
  BackgroundThread& disk_;
  std::string path_;
  api::History history_;
  double cpu_average_ = 0;  // of the last period, unrounded
};

}  // namespace allot::agent
