#include "agent/status/usage_history.h"

#include <cmath>

#include "agent/state/state_file.h"

namespace allot::agent {
namespace {

constexpr int kMostPeriods = 14 * 48;

}  // namespace

UsageHistory::UsageHistory(BackgroundThread& disk, const std::string& state_dir)
    : disk_(disk), path_(state_dir + "/history.json") {
  api::StoredHistory stored;
  load_state(path_, stored);
  history_.Swap(stored.mutable_history());
  if (!history_.periods().empty()) {
    cpu_average_ = static_cast<double>(history_.periods().rbegin()->millicores());
  }
}

void UsageHistory::record(const Resources& system, Duration span, WallTime now) {
  const std::int64_t seconds = std::chrono::round<std::chrono::seconds>(span).count();
  if (seconds <= 0 || !system.contains(kMemory)) return;
  auto& periods = *history_.mutable_periods();
  const std::int64_t start = now.time_since_epoch() / kHistoryPeriod * kHistoryPeriod.count();
  if (periods.empty() || periods.rbegin()->start() != start) {
    if (!periods.empty()) save();
    while (periods.size() >= kMostPeriods) periods.erase(periods.begin());
    periods.Add()->set_start(start);
  }
  api::History::Period& period = *periods.rbegin();
  period.set_seconds(period.seconds() + static_cast<std::uint32_t>(seconds));
  cpu_average_ += (static_cast<double>(amount_of(system, kCpu).count()) - cpu_average_) *
                  static_cast<double>(seconds) / period.seconds();
  period.set_millicores(std::llround(cpu_average_));
  period.set_memory_bytes(std::max(period.memory_bytes(), system.at(kMemory).count()));
  period.set_tasks(std::max(period.tasks(), amount_of(system, kPid).count()));
}

void UsageHistory::save() {
  auto stored = std::make_shared<api::StoredHistory>();
  *stored->mutable_history() = history_;
  save_state(disk_, path_, std::move(stored));
}

}  // namespace allot::agent
