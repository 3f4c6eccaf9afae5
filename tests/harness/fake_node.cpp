#include "tests/harness/fake_node.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/json.h"
#include "settings/basis.h"
#include "settings/hub_settings.h"

namespace allot {

void FakeNode::resize(Amount cpu) {
  *basis_.mutable_settings() = to_texts({{"preset", "", "none", "the test"}});
  *basis_.mutable_capacity() = {};
  basis_.mutable_capacity()->insert({{kCpu, cpu.count()}, {kMemory, (64_GiB).count()}});
  room_.allocatable = allocate_by(basis_, from_texts(last_good_.settings())).allocatable();
  next_pass_ = {};
}

void FakeNode::run_locally(Amount cpu) {
  room_.requested[kCpu] = cpu;
  next_pass_ = {};
}

void FakeNode::hear(const api::Bundle& bundle) {
  if (bundle.serial() <= bundle_.serial()) return;
  if (bundle.hash() != bundle_.hash()) bundles_.push_back(bundle);
  bundle_ = bundle;
  orders_ = orders_of(bundle);
  next_pass_ = {};
  const Allocation allocation = allocate_by(basis_, from_texts(bundle.settings()));
  settings_refusal_ = allocation.misfits.empty() ? "" : allocation.misfits[0].message;
  if (!settings_refusal_.empty()) return;
  last_good_ = bundle;
  room_.allocatable = allocation.allocatable();
}

void FakeNode::crash() {
  sets_.clear();
  for (const auto& [name, service] : services_) {
    sets_[service.replica.workload()].note_found(
        name, {.requests = from_quantities(service.replica.requests()),
               .token = name,
               .replica_hash = service.hash});
  }
  next_pass_ = {};
}

void FakeNode::evict(const std::string& service, Instant now) {
  sets_.at(services_.at(service).replica.workload()).note_ended(service, "evicted", true, now);
  services_.erase(service);
  next_pass_ = {};
}

std::int64_t FakeNode::serving(const std::string& workload, Instant now) const {
  return std::ranges::count_if(services_, [&](const auto& entry) {
    return entry.second.replica.workload() == workload &&
           now - entry.second.started_at >= std::chrono::seconds{2};
  });
}

Amount FakeNode::taken() const {
  Amount sum = amount_of(room_.requested, kCpu);
  for (const auto& [name, service] : services_) sum += service.cpu;
  for (const auto& [workload, acceptance] : acceptances_) {
    if (!acceptance.kept.runs()) sum += amount_of(acceptance.kept.total(), kCpu);
  }
  return sum;
}

void FakeNode::run(const std::string& workload, const Order& order, ReplicaSet& set, Instant now) {
  ReplicaSet::Steps steps = set.decide(order, now);
  for (; !steps.stops.empty(); steps = set.decide(order, now)) {
    for (const std::string& name : steps.stops) {
      services_.erase(name);
      set.note_ended(name, "stopped", false, now);
    }
  }
  for (; steps.starts > 0; --steps.starts) {
    if (const Room room{room_.allocatable, {{kCpu, taken()}}}; refusal(room, {order.requests})) {
      set.note_no_room("cpu is short", short_resources(room, {order.requests}), now);
      break;
    }
    const std::string name = fmt::format("{}.{}", workload, ++started_);
    set.note_starting(name, name);
    set.note_started(name, now);
    if (order.entry.replica().command(0) == "/bin/false") {
      set.note_ended(name, "it failed", false, now);
    } else {
      services_[name] = {order.entry.replica(), order.entry.replica_hash(),
                         amount_of(order.requests, kCpu), now};
    }
  }
}

void FakeNode::describe(Instant now) {
  report_.Clear();
  api::NodeStatus& status = *report_.mutable_status();
  Resources requested = room_.requested;
  for (const auto& [name, acceptance] : acceptances_) add_to(requested, acceptance.kept.total());
  *status.mutable_allocatable() = to_quantities(room_.allocatable);
  *status.mutable_requested() = to_quantities(requested);
  status.mutable_bundle()->set_serial(bundle_.serial());
  status.mutable_bundle()->set_hash(bundle_.hash());
  api::Condition& overcommitted = *status.add_conditions();
  overcommitted.set_type("Overcommitted");
  overcommitted.set_status(amount_of(requested, kCpu) > cpu() ? "True" : "False");
  report_.set_settings_refusal(settings_refusal_);
  report_.set_runs_commands(true);
  *report_.mutable_requested_locally() = to_quantities(room_.requested);
  describe_replicas(orders_, acceptances_, sets_, now, report_);
}

bool FakeNode::pass(Instant now) {
  if (now < next_pass_) return false;
  acceptances_ = accept(orders_, acceptances_, room_, [](const Order&) { return std::nullopt; });
  for (const auto& [workload, acceptance] : acceptances_) {
    if (acceptance.kept.runs()) sets_.try_emplace(workload);
  }
  next_pass_ = Instant::max();
  for (auto at = sets_.begin(); at != sets_.end();) {
    const auto found = acceptances_.find(at->first);
    const bool is_wanted = found != acceptances_.end() && found->second.kept.runs();
    run(at->first, is_wanted ? found->second.kept : Order{}, at->second, now);
    next_pass_ = std::min(next_pass_, at->second.next_change(now));
    at = is_wanted ? std::next(at) : sets_.erase(at);
  }
  const std::string before = canonical_bytes(report_);
  describe(now);
  return canonical_bytes(report_) != before;
}

}  // namespace allot
