#pragma once

#include "api/fields.h"
#include "api/history.pb.h"
#include "lib/event/event_loop.h"

namespace allot::agent {

inline constexpr std::chrono::seconds kHistoryPeriod = std::chrono::minutes{30};

// Records what everything but the workloads has used in each half hour of the last two weeks: the
// average for cpu, and the peak for memory and tasks. It is stored in history.json, and is the
// basis for recommending reservations.
class UsageHistory {
 public:
  UsageHistory(BackgroundThread& disk, const std::string& state_dir);

  // Adds a sample that covers the time `span`. The history is saved when a new period begins.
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
