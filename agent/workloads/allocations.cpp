#include "agent/workloads/allocations.h"

#include "agent/state/state_file.h"
#include "agent/workloads/requests.h"
#include "api/values.h"
#include "lib/files/files.h"
#include "systemd/unit_files.h"

namespace allot::agent {

constexpr std::size_t kMostExternal = 1000;

Allocations::Allocations(cgroups::Machine machine, const std::string& run_dir,
                         std::function<Availability()> observed, Action on_change)
    : machine_(std::move(machine)),
      path_(run_dir + "/bookings.json"),
      observed_(std::move(observed)),
      on_change_(std::move(on_change)) {
  api::StoredBookings stored;
  load_state(path_, stored);
  for (const api::Workload& entry : stored.bookings()) {
    external_[entry.name()] = {api::from_quantities(entry.requests()), entry.priority()};
  }
}

void Allocations::set_offer(NodeOffer offer) {
  if (offer.slice != offer_.slice) running_.emplace(machine_, systemd::slice_cgroup(offer.slice));
  offer_ = std::move(offer);
}

std::vector<Workload> Allocations::list() {
  if (offer_.not_ready) throw failure("the node is not ready: {}", *offer_.not_ready);
  return with_unitless(offer_.only_reports ? std::vector<Workload>{}
                                           : running_->scan(Detail::kRequests).workloads);
}

std::vector<Workload> Allocations::with_unitless(std::vector<Workload> running) const {
  for (const auto& [name, requests] : external_)
    running.push_back({.name = name, .declared = requests});
  running.insert(running.end(), reserved_.begin(), reserved_.end());
  return running;
}

Availability Allocations::availability(Claimant claimant) {
  std::vector<Workload> entries = list();
  std::erase_if(entries, [&](const Workload& one) {
    return claimant == Claimant::kReplica && one.replicas && one.declared.replica_hash != 0;
  });
  // A unit can be running before systemd has said so, and must not be counted twice.
  std::set<std::string> tokens;
  for (const Workload& one : entries) tokens.insert(one.declared.token);
  for (const auto& [name, requests] : starting_) {
    if (!tokens.contains(requests.token)) entries.push_back({.declared = requests});
  }
  Availability node = observed_();
  node.unowned_memory = measure_unowned(node.unowned_memory);
  return after(entries, std::move(node));
}

Availability Allocations::after(const std::vector<Workload>& entries, Availability node) const {
  node.allocatable = offer_.allocatable;
  node.requested = total_requests(entries);
  if (!node.unowned_memory.is_zero()) node.requested[kMemory] += node.unowned_memory;
  return node;
}

// A job may have left shared memory behind a moment ago, so this is measured afresh. That reads
// every workload's usage, and is skipped where there can be nothing to find.
Amount Allocations::measure_unowned(Amount last_seen) {
  if (offer_.only_reports) return {};
  const cgroups::Cgroup slice = machine_.cgroup(systemd::slice_cgroup(offer_.slice));
  const auto read = [&] { return slice.memory_use().value_or(cgroups::MemoryUse{}); };
  const cgroups::MemoryUse before = read();
  if (std::max(before.shared, last_seen) < kLeastUnowned) return {};
  const SliceContents contents = running_->scan(Detail::kUsage);
  const Amount unowned = std::min(before.working(), read().working()) +
                         contents.pinned_cache.value_or(Amount{}) -
                         total_usage(contents.workloads, kMemory);
  return counted_as_unowned(unowned, !contents.read_error, last_seen);
}

Availability Allocations::availability_for_hub(const std::vector<Workload>& running) const {
  std::vector<Workload> local = with_unitless(running);
  std::erase_if(local,
                [](const Workload& one) { return one.replicas || one.declared.replica_hash != 0; });
  return after(local, observed_());
}

void Allocations::remove_starting(const std::string& name) {
  starting_.erase(name);
  on_change_();
}

void Allocations::add_external(const api::AdmitRequest& request) {
  const Availability node = availability(Claimant::kLocalWork);
  const std::string& name = request.name();
  api::check_workload_name(name);
  const Requests requests =
      make_requests(api::from_quantities(request.requests()), {}, request.priority());
  if (const auto known = external_.find(name); known != external_.end()) {
    if (known->second.resources == requests.resources) return;
    throw bad_input("the name {} is in use with other requests; release it first", quote(name));
  }
  const auto why = external_.size() >= kMostExternal
                       ? fmt::format("the limit is {} bookings", kMostExternal)
                       : admission_refusal(node, requests.resources, requests.priority);
  if (why) throw NoRoom{name, *why};
  auto next = external_;
  next[name] = requests;
  save_external(std::move(next));
}

void Allocations::remove_external(const std::string& name) {
  if (auto next = external_; next.erase(name) > 0) save_external(std::move(next));
}

// The entries change only if the file could be written.
void Allocations::save_external(std::map<std::string, Requests> external) {
  api::StoredBookings stored;
  for (const auto& [name, requests] : external) {
    api::Workload& entry = *stored.add_bookings();
    entry.set_name(name);
    *entry.mutable_requests() = api::to_quantities(requests.resources);
    entry.set_priority(requests.priority);
  }
  replace_file(path_, state_text(stored), Survives::kCrash, 0600);
  external_ = std::move(external);
  on_change_();
}

}  // namespace allot::agent
