#pragma once

#include "agent/eviction/census.h"
#include "agent/eviction/executioner.h"
#include "agent/eviction/pace.h"
#include "agent/eviction/shortages.h"
#include "agent/eviction/tripwire.h"

namespace allot {

struct WardenOrders {
  std::string slice;  // its cgroup
  // Otherwise the slice is only measured, and the machine's pressures only reported.
  bool governs = false;
  bool has_tripwire = false;
  Capacity capacity;
  EvictionRules rules;
};

// Watches the node, and carries out the judge's verdicts.
class Warden {
 public:
  // `on_change` runs when the workloads, the pressures or the need for a tripwire have changed.
  Warden(EventLoop& loop, const Machine& machine, ServiceManager& manager, Scratch& scratch,
         EventLog& events, const std::string& state_dir, Action on_change);

  void recall(EarlierUsage earlier) { earlier_ = std::move(earlier); }
  // Looks at once if a line has moved.
  void order(WardenOrders orders);
  enum class Scan { kIfOutdated, kNow };
  // Takes readings and acts on them. A reading that fails is logged, and kills nobody.
  void look(Scan scan = Scan::kIfOutdated);

  const Judge& judge() const { return judge_; }
  const Readings& readings() const { return readings_; }
  Amount pinned_cache() const { return census_ ? census_->pinned_cache() : Amount{}; }
  // The workloads at this moment, without their usage.
  std::vector<Workload> bookings() {
    return census_ ? census_->bookings() : std::vector<Workload>{};
  }
  // False while a tripwire would only stall the slice, since nobody can be evicted.
  bool wants_tripwire() const { return !helpless_; }
  // The pressure conditions that hold, each with its message.
  std::map<std::string, std::string> pressures() const;

 private:
  // The pressures, whether it is helpless, and the workloads' ids.
  using Outlook = std::tuple<std::map<std::string, std::string>, bool, std::vector<std::uint64_t>>;

  // Follows the slice to a new cgroup, if it has one. Returns whether it had.
  bool aim(bool afresh);
  void glance();
  Readings read(Instant now);
  bool is_closing_in() const;
  void observe(bool with_scan);
  void respond(bool scanned);
  bool may_decide(const Alarm& alarm) const;
  void carry_out(const Verdict& verdict);
  void review_eviction();
  void review_tripwire(Instant now);
  void schedule();

  EventLoop& loop_;
  Machine machine_;
  Scratch& scratch_;
  EventLog& events_;
  Action on_change_;
  WardenOrders orders_;
  Sensors sensors_;
  Judge judge_;
  Pace pace_;
  Shortages shortages_;
  Executioner executioner_;
  std::optional<Census> census_;
  std::optional<Tripwire> tripwire_;
  Timer timer_;
  FolderWatch parents_;  // of the slice, which systemd may stop and make again at any time

  std::optional<EarlierUsage> earlier_;
  Readings readings_;
  Glance glanced_{};
  Instant looked_at_;
  Instant stall_read_at_;
  bool scan_owed_ = false;
  std::set<std::string> judged_;  // the standing alarms for which nobody was evicted
  // While evicting for memory: the unowned memory that would show the victim's to have outlived it.
  std::optional<Amount> in_vain_from_;
  std::optional<Instant> over_line_since_;
  bool helpless_ = false;
  std::string failure_;
  Outlook told_;
};

}  // namespace allot
