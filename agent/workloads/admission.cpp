#include "agent/workloads/admission.h"

#include "errors/error.h"

namespace allot {
namespace {

std::optional<std::string> shortage(const Room& room, const std::string& name, Amount request) {
  const Amount allocatable = amount_of(room.allocatable, name);
  const Amount requested = amount_of(room.requested, name);
  const Amount free = allocatable - requested;
  if (request <= free) return std::nullopt;
  const auto show = [&](Amount amount) { return format_rounded(name, amount); };
  return fmt::format("{} is short by {}: {} wanted, {} free ({} allocatable, {} requested)", name,
                     show(request + requested - allocatable), show(request), show(free),
                     show(allocatable), show(requested));
}

Resources wanted_by(const Booking& booking, const Room& room) {
  Resources wanted = booking.requests;
  if (room.allocatable.contains(kPods)) wanted[kPods] = Amount{1};
  return wanted;
}

}  // namespace

std::optional<std::string> refusal(const Room& room, const Booking& booking) {
  std::string reasons;
  for (const auto& [name, request] : wanted_by(booking, room)) {
    if (const auto reason = shortage(room, name, request)) {
      reasons += (reasons.empty() ? "" : "; ") + *reason;
    }
  }
  if (!reasons.empty()) return reasons;
  // Every process needs some of these, whatever it requests.
  for (const char* name : {kCpu, kMemory, kPid}) {
    if (amount_of(room.allocatable, name, Amount::unlimited()).is_zero()) {
      return fmt::format("allocatable {} is zero", name);
    }
  }
  if (booking.priority >= kCriticalPriority) return std::nullopt;
  for (const std::string& pressure : room.pressures) {
    if (pressure != "MemoryPressure") return fmt::format("the node has {}", pressure);
    if (amount_of(booking.requests, kMemory).is_zero()) {
      return "the node has MemoryPressure, and takes only work that requests memory; add a "
             "request, or wait until it passes";
    }
  }
  return std::nullopt;
}

bool is_barred(const Room& room, const Booking& booking) {
  return refusal({room.allocatable, {}, room.pressures}, booking).has_value();
}

std::set<std::string> short_resources(const Room& room, const Booking& booking) {
  std::set<std::string> names;
  if (is_barred(room, booking)) return names;
  for (const auto& [name, request] : wanted_by(booking, room)) {
    if (shortage(room, name, request)) names.insert(name);
  }
  return names;
}

Limits unit_limits(const Resources& requests, const Resources& limits) {
  // One CPU weighs as much as a unit that systemd started with no setting.
  const Amount weight = amount_of(requests, kCpu).scaled(100, (1_cpus).count());
  Limits unit{{Property::kCpuWeight, {std::clamp(weight, Amount{1}, Amount{10'000})}}};
  if (requests.contains(kMemory)) unit[Property::kMemoryLow] = {requests.at(kMemory)};
  if (limits.contains(kMemory)) {
    unit[Property::kMemoryMax] = {limits.at(kMemory)};
    unit[Property::kMemorySwapMax] = {};  // or it would pass the limit by swapping
  }
  if (limits.contains(kCpu)) unit[Property::kCpuQuota] = {limits.at(kCpu).rounded_up_to(10_mcpu)};
  // systemd's DefaultTasksMax stays, unless the workload has said what it needs.
  if (limits.contains(kPid) || requests.contains(kPid)) {
    unit[Property::kTasksMax] = {amount_of(limits, kPid, Amount::unlimited())};
  }
  return unit;
}

int oom_score_adjust(const Booking& booking, Amount allocatable_memory) {
  constexpr int kCritical = -997;
  constexpr std::int64_t kFirstToDie = 1000;
  // Above zero, so that the system's own services outlive every ordinary workload.
  constexpr std::int64_t kLastToDie = 2;
  if (booking.priority >= kCriticalPriority) return kCritical;
  const Amount share =
      amount_of(booking.requests, kMemory)
          .scaled(kFirstToDie, std::max<std::int64_t>(allocatable_memory.count(), 1));
  return static_cast<int>(std::max(kFirstToDie - share.count(), kLastToDie));
}

}  // namespace allot
