#include "agent/eviction/warden.h"

#include <sys/inotify.h>

#include "agent/eviction/story.h"
#include "files/files.h"
#include "systemd/journal.h"
#include "text/words.h"

namespace allot {
namespace {

using namespace std::chrono_literals;

// Grace periods and stalls are about time, which no glance shows.
constexpr Duration kWhileAlarmed = 1s;
// A new cgroup gets its controllers' files a moment after its folder.
constexpr Duration kSliceSetUp = 50ms;
// However it came about, the slice is not left stalled at the tripwire for longer.
constexpr Duration kLongestAtTripwire = 5s;

bool is_about_disk(const Alarm& alarm) {
  return alarm.resource == kStorage || alarm.resource == kInodes;
}

std::vector<std::uint64_t> ids_of(const std::vector<Workload>& workloads) {
  std::vector<std::uint64_t> ids;
  ids.reserve(workloads.size());
  for (const Workload& workload : workloads) ids.push_back(workload.id);
  return ids;
}

}  // namespace

Warden::Warden(EventLoop& loop, const Machine& machine, ServiceManager& manager, Scratch& scratch,
               EventLog& events, const std::string& state_dir, Action on_change)
    : loop_(loop),
      machine_(machine),
      scratch_(scratch),
      events_(events),
      on_change_(std::move(on_change)),
      sensors_(machine, state_dir),
      shortages_(loop, machine, state_dir, events, on_change_),
      executioner_(loop, machine, manager, [this] { review_eviction(); }),
      timer_(loop, [this] { glance(); }),
      parents_(loop, IN_CREATE | IN_DELETE, [this](std::string_view name) {
        if (std::ranges::count(split(orders_.slice, "/"), name) > 0)
          timer_.fire_within(kSliceSetUp);
      }) {}

void Warden::order(WardenOrders orders) {
  const auto charge = [](const WardenOrders& one) {
    return std::tie(one.slice, one.governs, one.rules.settings.dry_run);
  };
  const bool other = charge(orders) != charge(orders_);
  const bool moved = orders.rules.memory_line != orders_.rules.memory_line ||
                     orders.rules.must_fit != orders_.rules.must_fit;
  if (other) judge_ = {};
  orders_ = std::move(orders);
  const bool redrawn = judge_.set_rules(orders_.rules);
  const bool renewed = aim(other);
  if (moved || redrawn) judged_.clear();
  if (renewed || moved || redrawn) look();
}

bool Warden::aim(bool afresh) {
  if (orders_.governs && (afresh || !machine_.cgroup(orders_.slice).exists())) {
    for (std::string path = orders_.slice; path != "/";) {
      parents_.add(machine_.cgroup(path = parent_of(path)).folder());
    }
  }
  // Without a tripwire, the last attempt failed.
  if (!sensors_.aim(orders_.slice) && !afresh && (!orders_.governs || tripwire_)) return false;
  census_.reset();
  tripwire_.reset();
  if (!orders_.governs) return true;
  census_.emplace(loop_, machine_, orders_.slice, scratch_, [this] { look(); });
  tripwire_.emplace(loop_, machine_.cgroup(orders_.slice), [this] {
    look();
    return pace_.hush();
  });
  return true;
}

void Warden::glance() {
  timer_.fire_in(kWhileAlarmed);  // in case the glance fails
  const bool timed = !judge_.alarms().empty() || is_near_line(orders_.rules, readings_) ||
                     pressures() != std::get<0>(told_);
  if (aim(false) || scan_owed_ || pace_.is_news(glanced_, sensors_.glance()) ||
      (timed && monotonic_now() - looked_at_ >= kWhileAlarmed)) {
    look();
  } else {
    pace_.observe_stillness();
    schedule();
  }
}

void Warden::look(Scan scan) {
  try {
    glanced_ = sensors_.glance();
    looked_at_ = monotonic_now();
    readings_ = read(looked_at_);
    const bool outdated =
        census_ && census_->is_outdated(readings_, judge_.resolution(kMemory), looked_at_);
    const bool scans =
        census_ && (scan == Scan::kNow ||
                    (outdated && (census_->rest(looked_at_) == Duration{} || is_closing_in())));
    scan_owed_ = outdated && !scans;
    observe(scans);
    respond(scans);
    failure_.clear();
  } catch (const Error& error) {
    if (std::exchange(failure_, error.what()) != error.what()) {
      log(Severity::kError, fmt::format("cannot watch the workloads: {}", error.what()));
    }
  }
  review_tripwire(monotonic_now());
  schedule();
  const Outlook outlook{pressures(), helpless_, ids_of(judge_.workloads())};
  if (std::exchange(told_, outlook) != outlook) on_change_();
}

Readings Warden::read(Instant now) {
  Readings readings = sensors_.read(orders_.capacity, orders_.rules);
  if (readings.slice) readings.slice->usage += pinned_cache();
  if (is_near_line(orders_.rules, readings)) {
    const bool due = now - stall_read_at_ >= kWhileAlarmed;
    readings.stall = due ? sensors_.worst_stall(judge_.workloads()) : readings_.stall;
    if (due) stall_read_at_ = now;
  }
  if (orders_.capacity.resources.contains(kStorage)) {
    const DiskSpace disk = census_ ? census_->disk(glanced_.disk, now) : glanced_.disk;
    readings.machine[kDiskAvailable] = {disk.bytes, disk.bytes_available};
    if (!disk.inodes.is_zero()) readings.machine[kInodesFree] = {disk.inodes, disk.inodes_free};
  }
  if (census_) readings.scratch = census_->scratch_bytes();
  return readings;
}

// Each time that new highs halve the room, a scan is worth its cost. Otherwise a workload that grew
// earlier could not be told from the one that crosses the line.
bool Warden::is_closing_in() const {
  const Amount risen = readings_.slice_memory() - judge_.sampled_memory_peak();
  const Amount room = pace_.room() - (readings_.slice_memory() - pace_.used());
  return room >= judge_.resolution(kMemory) && risen >= room;
}

void Warden::observe(bool with_scan) {
  std::optional<std::vector<Workload>> workloads;
  if (with_scan) {
    if (readings_.slice) readings_.slice->usage = readings_.slice->usage - pinned_cache();
    workloads = census_->scan(readings_);
    if (readings_.slice) readings_.slice->usage += pinned_cache();
    scan_owed_ = false;
    if (const auto earlier = std::exchange(earlier_, std::nullopt)) judge_.recall(*earlier);
    // Only a shortage that is there both before and after the scan counts.
    const Readings before = std::exchange(readings_, read(monotonic_now()));
    if (before.slice_memory() < readings_.slice_memory()) readings_.slice = before.slice;
  }
  const Instant now = monotonic_now();
  judge_.observe(readings_, std::move(workloads), now);
  pace_.observe(orders_.rules, readings_, judge_.resolution(kMemory), now);
  shortages_.keep_only(judge_.alarms());
  std::erase_if(judged_, [&](const std::string& key) {
    return std::ranges::count(judge_.alarms(), key, &Alarm::key) == 0;
  });
}

bool Warden::may_decide(const Alarm& alarm) const {
  return alarm.due && (!is_about_disk(alarm) || !census_ || census_->is_disk_current());
}

void Warden::respond(bool scanned) {
  if (executioner_.is_busy()) {
    for (const Alarm& alarm : judge_.alarms()) {
      if (alarm.due && !alarm.soft && !alarm.is_shrink() && !judged_.contains(alarm.key())) {
        executioner_.hurry();
      }
    }
    return;
  }
  // A new alarm is worth a scan at once. One that was judged waits for the workloads to change.
  const auto is_new = [&](const Alarm& alarm) {
    return may_decide(alarm) && !judged_.contains(alarm.key());
  };
  if (!scanned && std::ranges::none_of(judge_.alarms(), is_new)) return;
  if (!scanned && census_) observe(true);

  for (const Alarm& alarm : judge_.alarms()) {
    if (!may_decide(alarm)) continue;
    const Verdict verdict = orders_.governs
                                ? judge_.decide(alarm)
                                : Verdict{.alarm = alarm, .why_nobody = "allot only reports here"};
    if (verdict.victim) {
      carry_out(verdict);
      return;
    }
    judged_.insert(alarm.key());
    shortages_.report(verdict, orders_.slice, judge_.unowned_memory(), looked_at_);
  }
  if (const auto verdict = judge_.over_storage_limit()) carry_out(*verdict);
}

void Warden::carry_out(const Verdict& verdict) {
  const Alarm& alarm = verdict.alarm;
  const Workload& victim = *verdict.victim->workload;
  const EvictionSettings& settings = orders_.rules.settings;
  if (!settings.dry_run) {
    executioner_.evict(victim, alarm.soft || alarm.is_shrink() ? settings.stop_grace : Duration{});
    if (alarm.resource == kMemory && !in_vain_from_) {
      in_vain_from_ = judge_.unowned_memory() +
                      std::max(verdict.victim->usage.percent(50), judge_.resolution(kMemory));
    }
  }
  judge_.note_eviction(victim.id);
  events_.add(tell(verdict, settings.dry_run ? kWouldEvict : kEvicted));
  on_change_();
}

// A victim's files in tmpfs outlive it. If they leave usage just inside the line, no alarm stands
// that would name them.
void Warden::review_eviction() {
  if (census_) census_->forget_disk();
  look(Scan::kNow);
  if (executioner_.is_busy()) return;
  const auto in_vain_from = std::exchange(in_vain_from_, std::nullopt);
  const bool told = std::ranges::any_of(
      judge_.alarms(), [](const Alarm& alarm) { return alarm.due && alarm.resource == kMemory; });
  if (told || !in_vain_from || judge_.unowned_memory() < *in_vain_from) return;
  const Amount used = readings_.slice_memory();
  Alarm alarm{.signal = kSliceMemory, .resource = kMemory};
  alarm.summary = fmt::format("eviction freed little, and workloads still use {} of memory",
                              format_rounded(kMemory, used));
  alarm.readings = {{"usage", format_amount(kMemory, used)}};
  shortages_.report({.alarm = alarm, .why_nobody = "they are back within the line"}, orders_.slice,
                    judge_.unowned_memory(), looked_at_);
}

void Warden::review_tripwire(Instant now) {
  const bool over =
      !failure_.empty() ||
      readings_.slice_memory() > orders_.rules.memory_line.value_or(Amount::unlimited());
  if (over && !over_line_since_) over_line_since_ = now;
  if (!over) over_line_since_.reset();
  if (over) {
    helpless_ = helpless_ || judged_.contains(kSliceMemory) ||
                now - *over_line_since_ >= kLongestAtTripwire;
  } else if (readings_.slice_memory() + judge_.resolution(kMemory) <=
                 orders_.rules.memory_line.value_or(Amount::unlimited()) ||
             judge_.workloads().empty()) {
    helpless_ = false;
  }
}

void Warden::schedule() {
  Duration wait =
      pace_.until_next_glance(!judge_.workloads().empty(), orders_.has_tripwire && !helpless_);
  if (!judge_.alarms().empty() || !failure_.empty()) wait = std::min(wait, kWhileAlarmed);
  if (scan_owed_ && census_)
    wait = std::min(wait, std::max(census_->rest(monotonic_now()), Duration{10ms}));
  timer_.fire_in(wait);
}

std::map<std::string, std::string> Warden::pressures() const {
  std::map<std::string, std::string> messages;
  for (const std::string& condition : judge_.pressures(monotonic_now())) {
    std::string& message = messages[condition] = shortages_.cause(condition);
    if (!message.empty()) continue;
    const auto soft = std::ranges::find_if(judge_.alarms(), [&](const Alarm& alarm) {
      return alarm.soft && condition_of(alarm.resource) == condition;
    });
    message = soft != judge_.alarms().end()
                  ? soft->signal + " is below its soft threshold"
                  : fmt::format("a threshold was met within the last {}; see 'allot events'",
                                format_duration(orders_.rules.settings.transition));
  }
  return messages;
}

}  // namespace allot
