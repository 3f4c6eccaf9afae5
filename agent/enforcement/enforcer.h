#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/enforcement/boot_limits.h"
#include "agent/enforcement/ledger.h"
#include "systemd/event_loop.h"
#include "systemd/service_manager.h"
#include "threads/worker.h"

namespace allot {

// Why the kernel does not hold what it should.
struct Shortfall {
  std::string reason;
  std::string message;
};

inline constexpr const char* kApplying = "Applying";
inline constexpr const char* kShrinking = "Shrinking";
inline constexpr const char* kKubeletRunning = "KubeletRunning";

// Brings units' properties to what is wanted, obeying stricter ones of the administrator's, and
// releases the units that are no longer wanted.
class Enforcer {
 public:
  // `on_settled` runs when the last call of a pass has ended; another pass then reads it back.
  Enforcer(EventLoop& loop, ServiceManager& manager, Ledger& ledger, Worker& disk,
           const Machine& machine, const std::string& state_dir, Action on_settled);

  // While it is, the units are changing, and inspecting them would mislead.
  bool is_busy() const { return calls_ > 0; }

  // One pass over units that have just been inspected. `slice` is started if it is not running.
  // A MemoryMax is taken as given, since only the caller knows how low is safe.
  std::optional<Shortfall> apply(const SliceLimits& wanted, const std::string& slice);

  // Lets the next pass repeat a change that did not take.
  void allow_retry() { tried_.clear(); }

  // Returns MemoryHigh to the administrator's value wherever allot has set it.
  void lift_tripwires();

  // How often something else has loosened a limit.
  std::uint64_t repairs() const { return repairs_; }
  // What systemd or the disk last refused, until a later attempt succeeds.
  std::optional<std::string> refusal() const { return refusal_ ? refusal_ : unsaved_; }

 private:
  std::optional<Shortfall> apply_unit(const std::string& cgroup, const Limits& targets, bool start);
  void write(const std::string& cgroup, const Limits& changes, const Done& then);
  void release(const std::string& cgroup);
  void forget(const std::string& cgroup);
  void persist(const SliceLimits& targets);
  Done counted(Done then = nullptr);

  EventLoop& loop_;
  ServiceManager& manager_;
  Ledger& ledger_;
  Worker& disk_;
  std::string root_;
  BootLimits boot_limits_;
  Action on_settled_;
  int calls_ = 0;
  std::map<std::string, Limits> tried_;
  SliceLimits confirmed_;
  std::optional<SliceLimits> persisted_;
  std::optional<std::string> refusal_;
  std::optional<std::string> unsaved_;
  std::uint64_t repairs_ = 0;
};

}  // namespace allot
