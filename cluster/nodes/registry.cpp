#include "cluster/nodes/registry.h"

#include "cluster/store/records.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

const std::string kPrefix = "node/";
constexpr std::size_t kMostNodes = 50'000;
constexpr std::size_t kMostResources = 64;
constexpr std::size_t kLongestMessage = 400;
constexpr std::size_t kLongestWord = 64;

// Limits a report's size and makes its text printable, since it ends up on an administrator's
// terminal. A node that reports no allocatable gets its capacity.
void sanitize(api::NodeReport& report) {
  const auto cut_to = [](std::string* text, std::size_t longest) {
    *text = printable(*text, longest);
  };
  api::NodeStatus& status = *report.mutable_status();
  if (std::max({status.capacity().size(), status.allocatable().size(), status.requested().size(),
                report.requested_locally().size(), std::size_t(status.conditions_size())}) >
      kMostResources) {
    throw bad_input("a report may name {} resources and conditions", kMostResources);
  }
  for (api::Condition& condition : *status.mutable_conditions()) {
    for (std::string* word :
         {condition.mutable_type(), condition.mutable_status(), condition.mutable_reason(),
          condition.mutable_last_transition_time()}) {
      cut_to(word, kLongestWord);
    }
    cut_to(condition.mutable_message(), kLongestMessage);
  }
  cut_to(status.mutable_bundle()->mutable_hash(), kLongestWord);
  cut_to(report.mutable_settings_refusal(), kLongestMessage);
  for (api::ReplicaReport& one : *report.mutable_replicas())
    cut_to(one.mutable_message(), kLongestMessage);
  if (status.allocatable().empty()) *status.mutable_allocatable() = status.capacity();
}

template <typename Messages>
bool are_equal(const Messages& left, const Messages& right) {
  return std::ranges::equal(left, right, [](const auto& one, const auto& other) {
    return one.SerializeAsString() == other.SerializeAsString();
  });
}

}  // namespace

void Registry::load(const Records& records, Moment now) {
  checked_at_ = grace_began_at_ = now.steady;
  for_each_record<api::StoredNode>(
      records, kPrefix, [&](const std::string& name, api::StoredNode stored) {
        Member& member =
            members_[name] = {.name = name, .record = std::move(stored), .absent_since = now};
        member.settings_serial = member.record.serial();
        names_by_key_[member.record.key_id()] = name;
        update_planner(member, {.allocatable = api::from_quantities(member.record.allocatable())});
        for (const auto& binding : member.record.bindings()) planner_.restore(member.id, binding);
        // Swap with an empty list, because Clear() would keep the memory.
        google::protobuf::RepeatedPtrField<api::StoredNode::Binding>{}.Swap(
            member.record.mutable_bindings());
      });
}

const Member& Registry::at(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end())
    throw failure("there is no node {}; see 'allot get nodes'", quote(name));
  return found->second;
}

const Member* Registry::with_key(const std::string& key_id) const {
  const auto found = names_by_key_.find(key_id);
  return found == names_by_key_.end() ? nullptr : &members_.at(found->second);
}

void Registry::update_planner(Member& member, NodeFacts facts) {
  facts.labels = api::sorted(member.record.labels());
  facts.online = member.is_online() && !member.is_joining();
  facts.lost = member.record.lost();
  facts.cordoned = member.record.cordoned();
  facts.draining = member.record.draining();
  member.id = planner_.set_node(member.name, std::move(facts));
}

bool Registry::join(const std::string& name, const std::string& key_id, const api::Labels& labels,
                    Moment now) {
  if (const Member* known = with_key(key_id)) {
    if (known->name == name) return false;
    throw denied("this node has joined as {}; run 'allot leave' on it first", known->name);
  }
  if (members_.contains(name)) {
    throw denied(
        "the name {} is a joined node's; choose another nodeName, or run 'allot delete node {}'",
        name, name);
  }
  if (members_.size() >= kMostNodes) throw failure("the limit is {} nodes", kMostNodes);
  Member& member = members_[name] = {.name = name, .absent_since = now};
  member.record.set_key_id(key_id);
  member.record.mutable_labels()->insert(labels.begin(), labels.end());
  names_by_key_[key_id] = name;
  update_planner(member, {});
  changed_.insert(name);
  return true;
}

void Registry::remove(const std::string& name) {
  planner_.remove_node(at(name).id);
  names_by_key_.erase(at(name).record.key_id());
  changed_.insert(name);
  members_.erase(name);
}

void Registry::edit(const std::string& name, const std::function<void(Member&)>& change) {
  Member& member = members_.at(name);
  change(member);
  update_planner(member, planner_.model().node(member.id));
  changed_.insert(name);
}

void Registry::set_presence(Member& member, bool connected, bool ready, Moment now) {
  if (member.is_online()) member.absent_since = now;
  member.connected = connected;
  member.ready = ready;
  if (member.is_online() && member.record.lost()) {
    member.record.set_lost(false);
    changed_.insert(member.name);
  }
}

bool Registry::record_report(const std::string& name, api::NodeReport report, bool is_first,
                             Moment now) {
  Member& member = members_.at(name);
  member.last_report_at = now.steady;
  if (!report.has_status()) {
    if (is_first) throw bad_input("a stream must begin with a status");
    return false;
  }
  sanitize(report);
  const api::NodeStatus& status = report.status();
  const NodeFacts before = planner_.model().node(member.id);
  NodeFacts facts{.allocatable = api::from_quantities(status.allocatable()),
                  .local = api::from_quantities(report.requested_locally()),

                  .runs_commands = report.runs_commands(),
                  .users = {report.users().begin(), report.users().end()}};
  for (const ConditionType pressure : {kMemoryPressure, kDiskPressure, kPidPressure}) {
    if (api::is_true(status, pressure)) facts.pressures.insert(pressure);
  }
  const Resources capacity = api::from_quantities(status.capacity());
  member.requested = api::from_quantities(status.requested());
  if (facts.allocatable != before.allocatable ||
      capacity != api::from_quantities(member.record.capacity())) {
    *member.record.mutable_capacity() = api::to_quantities(capacity);
    *member.record.mutable_allocatable() = api::to_quantities(facts.allocatable);
    changed_.insert(name);
  }
  set_presence(member, true, api::is_ready(status), now);
  bool has_changed = is_first;
  const auto keep = [&](auto& known, auto reported) {
    has_changed |= known != reported;
    known = std::move(reported);
  };
  keep(member.problems, api::problem_conditions(status));
  keep(member.acknowledged_serial, status.bundle().serial());
  const bool is_of_another_bundle = member.acknowledged_hash != status.bundle().hash();
  keep(member.acknowledged_hash, status.bundle().hash());
  keep(member.settings_refusal, report.settings_refusal());
  update_planner(member, std::move(facts));
  has_changed |= !(before == planner_.model().node(member.id));
  if (is_first || is_of_another_bundle || !are_equal(member.replicas, report.replicas())) {
    member.replicas.Swap(report.mutable_replicas());
    planner_.observe(member.id, member.replicas);
    has_changed = true;
  }
  member.status = status.SerializeAsString();
  member.basis = report.basis().SerializeAsString();
  if (is_first) newly_connected_.insert(name);
  return has_changed;
}

void Registry::disconnect(const std::string& name, Moment now) {
  const auto found = members_.find(name);
  if (found == members_.end()) return;
  set_presence(found->second, false, false, now);
  update_planner(found->second, planner_.model().node(found->second.id));
}

std::vector<std::string> Registry::check_heartbeats(Moment now) {
  // If the hub itself has stalled, it has read no heartbeats. That must not count against the
  // nodes.
  if (now.steady - std::exchange(checked_at_, now.steady) > timing_.silent_after() / 2) {
    grace_began_at_ = now.steady;
    for (auto& [name, member] : members_) member.last_report_at = now.steady;
  }
  std::vector<std::string> silent;
  std::size_t counted = 0;
  std::size_t late = 0;
  for (const auto& [name, member] : members_) {
    const Duration quiet = now.steady - member.last_report_at;
    if (member.connected && quiet > timing_.silent_after()) {
      silent.push_back(name);
      disconnect(name, now);
    }
    // A node that has never reported has no replicas, so it is not counted.
    if (member.record.lost() || member.record.allocatable().empty()) continue;
    ++counted;
    if (!member.is_online() || quiet > 2 * timing_.heartbeat) ++late;
  }
  // When most nodes are silent, the network is the likelier fault, and the other nodes could not
  // take over the work anyway.
  is_mostly_silent_ = 2 * late > counted;
  if (is_mostly_silent_) grace_began_at_ = now.steady;
  for (const auto& [name, member] : members_) {
    if (!member.is_online() && !member.record.lost() &&
        now.steady - std::max(member.absent_since.steady, grace_began_at_) > timing_.lost_after) {
      edit(name, [](Member& gone) { gone.record.set_lost(true); });
    }
  }
  return silent;
}

std::map<std::string, api::Bundle> Registry::flush(const std::vector<NodeId>& replanned,
                                                   Writes& writes) {
  const Model& model = planner_.model();
  for (const NodeId node : replanned) changed_.insert(model.node(node).name);
  std::map<std::string, api::Bundle> bundles;
  std::set<std::string> due;
  for (const std::string& name : changed_) {
    const auto found = members_.find(name);
    if (found == members_.end()) continue;
    Member& member = found->second;
    if (std::string hash = bundle_hash(model, member); hash != member.record.hash()) {
      member.record.set_hash(std::move(hash));
      member.record.set_serial(member.record.serial() + 1);
      due.insert(name);
    }
    if (!member.settings_serial) member.settings_serial = member.record.serial();
    // A binding that was removed and created again unchanged causes no new bundle, and so no new
    // report. Replay the last report to fill in its observed state.
    if (member.has_bundle()) planner_.observe(member.id, member.replicas);
  }
  for (const std::string& name : std::exchange(newly_connected_, {})) {
    const auto found = members_.find(name);
    if (found == members_.end()) continue;
    Member& member = found->second;
    // Send the bundle again if the node's serial is behind, even when the hash matches: the node
    // may since have applied another bundle that it has not reported.
    if (!member.has_bundle() || member.acknowledged_serial < member.record.serial())
      due.insert(name);
    // After a backup is restored, the node's serial may be ahead of the hub's. Raise the hub's
    // through a write, which only the real leader can complete.
    const std::uint64_t least = member.acknowledged_serial + (member.has_bundle() ? 0 : 1);
    if (member.record.serial() >= least) continue;
    member.record.set_serial(least);
    member.settings_serial = least;
    changed_.insert(name);
  }
  for (const std::string& name : std::exchange(changed_, {})) {
    auto& bytes = writes[kPrefix + name] = std::nullopt;
    if (const auto found = members_.find(name); found != members_.end()) {
      bytes = stored_form(model, found->second).SerializeAsString();
    }
  }
  for (const std::string& name : due) {
    if (members_.at(name).connected) bundles[name] = bundle_for(model, members_.at(name));
  }
  return bundles;
}

api::NodeStatus Registry::status_of(const Member& member) const {
  api::NodeStatus status;
  status.ParseFromString(member.status);
  const api::StoredNode& record = member.record;
  status.set_name(member.name);
  *status.mutable_labels() = record.labels();
  *status.mutable_capacity() = record.capacity();
  *status.mutable_allocatable() = record.allocatable();
  status.set_unschedulable(record.cordoned());
  status.set_draining(record.draining());
  api::BundleStatus& bundle = *status.mutable_bundle();
  bundle.set_current(
      member.has_bundle() &&
      std::ranges::all_of(member.replicas, [](const auto& one) { return one.count() > 0; }));
  bundle.clear_configs();
  for (const auto& layer : record.layers()) bundle.add_configs(layer.config());
  status.clear_workloads();
  for (const auto& [placement, binding] : sent_to(planner_.model(), member.id)) {
    api::Workload& item = *status.add_workloads();
    item.set_name(placement->name());
    item.set_replicas(binding->sent);
    item.set_priority(binding->sent_template->spec.priority());
    for (const auto& [resource, amount] : binding->sent_template->requests) {
      if (resource == kPods) continue;
      (*item.mutable_requests())[resource] =
          format_amount(resource, amount.scaled(binding->sent, 1));
    }
  }
  if (!member.connected) {
    const ConditionReason lost{reasons::kLost,
                               "it is not heard, and its replicas were placed elsewhere"};
    const ConditionReason silent{reasons::kSilent, "it is not heard; this is its last report"};
    api::mark_not_ready(status, record.lost() ? lost : silent, member.absent_since.wall);
  } else if (member.is_joining()) {
    api::mark_not_ready(status, {reasons::kJoining, "it has yet to take its settings"},
                        member.absent_since.wall);
  }
  return status;
}

}  // namespace allot::cluster
