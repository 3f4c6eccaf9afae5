#include "agent/eviction/victims.h"

#include <utility>

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

// Freed pages show up late; counting them at once would evict twice for one shortage.
constexpr Duration kSettleTime = 100ms;
// A process that is stuck in the kernel, or gets no CPU, must not hold up later evictions.
constexpr Duration kLongestDeath = 2s;
constexpr Duration kReportSurvivorAfter = 5s;

}  // namespace

void Victims::add(const Workload& workload, Instant kill_at, const std::vector<Workload>& all) {
  victims_[workload.id] = {workload.name, workload.usage, kill_at};
  usage_at_last_.clear();
  for (const Workload& one : all) usage_at_last_[one.id] = one.usage;
}

Amount Victims::gain_since_last(const Workload& workload, const std::string& resource) const {
  const auto then = usage_at_last_.find(workload.id);
  return amount_of(workload.usage, resource) -
         (then == usage_at_last_.end() ? Amount{} : amount_of(then->second, resource));
}

void Victims::observe(const std::vector<Workload>* scan, Instant now) {
  now_ = now;
  for (auto& [id, victim] : victims_) {
    if (now >= victim.settles_at) victim.unsettled.clear();
    if (scan == nullptr || victim.is_gone) continue;
    const auto found = std::ranges::find(*scan, id, &Workload::id);
    victim.is_gone = found == scan->end();
    const Resources before =
        std::exchange(victim.usage, victim.is_gone ? Resources{} : found->usage);
    // A resource that could not be measured keeps its last known usage.
    if (!victim.is_gone) victim.usage.insert(before.begin(), before.end());
    const auto fell = [&usage = victim.usage](const auto& entry) {
      return amount_of(usage, entry.first) < entry.second;
    };
    if (std::ranges::none_of(before, fell)) continue;
    if (victim.unsettled.empty()) victim.unsettled = before;
    victim.settles_at = now + kSettleTime;
  }
  std::erase_if(victims_, [](const auto& entry) {
    return entry.second.is_gone && entry.second.unsettled.empty();
  });
  if (victims_.empty()) usage_at_last_.clear();
}

bool Victims::is_dying(const Victim& victim) const {
  return victim.is_gone || (now_ >= victim.kill_at && now_ < victim.kill_at + kLongestDeath);
}

bool Victims::has_any_in_grace() const {
  return std::ranges::any_of(victims_, [&](const auto& entry) { return is_in_grace(entry.first); });
}

bool Victims::has_any_dying() const {
  return std::ranges::any_of(victims_, [&](const auto& entry) { return is_dying(entry.second); });
}

HeldByVictims Victims::held(const std::string& resource) const {
  HeldByVictims held;
  for (const auto& [id, victim] : victims_) {
    const Amount amount =
        std::max(amount_of(victim.usage, resource), amount_of(victim.unsettled, resource));
    if (is_dying(victim)) {
      held.dying += amount;
    } else if (!is_in_grace(id)) {
      held.stuck += amount;
    }
  }
  return held;
}

std::optional<std::string> Victims::survivor(Instant now) const {
  for (const auto& [id, victim] : victims_) {
    if (!victim.is_gone && now - victim.kill_at >= kReportSurvivorAfter) return victim.name;
  }
  return std::nullopt;
}

}  // namespace allot::agent
