#include "cluster/scheduler/model.h"

#include "api/json.h"
#include "lib/tls/secrets.h"

namespace allot::cluster {
namespace {

// Stands for "unlimited": far above any real amount, yet small enough that sums cannot overflow.
constexpr std::int64_t kUnlimited = std::int64_t{1} << 60;
constexpr std::size_t kMostGroupings = 256;

std::int64_t need_of(const TemplateHandle& replica, Count count, std::size_t column) {
  if (count == 0) return 0;
  const auto found = std::ranges::find(replica->needs, column, &Template::Need::column);
  return found == replica->needs.end() ? 0 : found->amount * count;
}

}  // namespace

std::int64_t booked(const Binding& binding, std::size_t column) {
  return std::max(need_of(binding.planned_template, binding.planned, column),
                  need_of(binding.sent_template, binding.sent, column));
}

std::int64_t NodeFacts::offer(const std::string& resource) const {
  return std::min(free_amount(allocatable, local, resource).count(), kUnlimited);
}

bool NodeFacts::can_run(const Template& replica) const {
  return replica.spec.command().empty() ||
         (runs_commands && (replica.spec.user().empty() || users.contains(replica.spec.user())));
}

GroupId Grouping::find(std::string_view name) const {
  const auto found = std::lower_bound(names.begin(), names.end(), name);
  return found != names.end() && *found == name ? found - names.begin() : kNone;
}

NodeId Model::set_node(const std::string& name, NodeFacts facts) {
  const auto [entry, fresh] = ids_.try_emplace(name, nodes_.size());
  if (fresh && !free_ids_.empty()) {
    entry->second = free_ids_.back();
    free_ids_.pop_back();
  } else if (fresh) {
    nodes_.emplace_back();
    traits_.push_back(0);
    is_changed_.push_back(false);
    for (auto& column : free_) column.push_back(0);
  }
  const NodeId id = entry->second;
  Node& node = nodes_[id];
  if (fresh || node.labels != facts.labels) groupings_.clear();
  if (!fresh) count_node(id, -1);
  static_cast<NodeFacts&>(node) = std::move(facts);
  node.name = name;
  node.hash = hash_name(name);
  count_node(id, 1);
  update_traits(id);
  room_freed_ = true;
  return id;
}

void Model::remove_node(NodeId id) {
  count_node(id, -1);
  ids_.erase(nodes_[id].name);
  nodes_[id] = {};
  traits_[id] = 0;
  free_ids_.push_back(id);
  groupings_.clear();
  room_freed_ = true;
}

void Model::count_node(NodeId id, std::int64_t sign) {
  const Node& node = nodes_[id];
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    free_[column][id] += sign * node.offer(columns_[column]);
  }
  if (node.lost) return;
  if (!node.allocatable.empty() && !node.allocatable.contains(kPods)) nodes_without_pods_ += sign;
  for (const auto& [resource, amount] : node.allocatable) {
    if ((totals_[resource] += __int128_t{sign} * amount.count()) == 0) totals_.erase(resource);
  }
}

void Model::update_traits(NodeId id) {
  const Node& node = nodes_[id];
  const auto admits = [&](const Resources& requests) {
    return !closed_reason(node.allocatable, node.pressures, requests);
  };
  const bool schedulable = node.online && !node.cordoned && admits({{kMemory, Amount{1}}});
  traits_[id] = (schedulable ? kSchedulable : 0) | (admits({}) ? kAdmitsBestEffort : 0) |
                (node.runs_commands ? kRunsCommands : 0) |
                (node.placements.size() < kMostWorkloadsOnNode ? kHasSlot : 0);
}

std::size_t Model::column_of(const std::string& resource) {
  const auto found = std::ranges::find(columns_, resource);
  if (found != columns_.end()) return found - columns_.begin();
  auto& column = free_.emplace_back(nodes_.size());
  for (const auto& [name, id] : ids_) column[id] = nodes_[id].offer(resource);
  columns_.push_back(resource);
  return columns_.size() - 1;
}

TemplateHandle Model::intern(const api::ReplicaTemplate& spec) {
  constexpr int kDigits = 16;
  const std::uint64_t hash =
      std::stoull(digest(api::canonical_bytes(spec)).substr(0, kDigits), nullptr, kDigits);
  if (const auto known = templates_.find(hash); known != templates_.end()) return known->second;
  Template replica{spec, hash, api::from_quantities(spec.requests())};
  std::erase_if(replica.requests, [](const auto& entry) { return entry.second.is_zero(); });
  replica.requests[kPods] = Amount{1};
  for (const auto& [resource, amount] : replica.requests) {
    replica.needs.push_back({column_of(resource), amount.count()});
  }
  replica.traits = kSchedulable | kHasSlot | (spec.command().empty() ? 0 : kRunsCommands) |
                   (replica.requests.contains(kMemory) ? 0 : kAdmitsBestEffort);
  return templates_[hash] = std::make_shared<const Template>(std::move(replica));
}

void Model::drop_unused_templates() {
  std::erase_if(templates_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

Binding& Model::begin_change(Placement& placement, NodeId node) {
  const auto [entry, fresh] = placement.bindings.try_emplace(node);
  if (fresh) {
    nodes_[node].placements.push_back(&placement);
    if (nodes_[node].placements.size() >= kMostWorkloadsOnNode) update_traits(node);
  }
  booked_before_.resize(columns_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    booked_before_[column] = booked(entry->second, column);
  }
  placement.placed -= entry->second.planned;
  return entry->second;
}

void Model::end_change(Placement& placement, NodeId node, Binding& binding) {
  placement.placed += binding.planned;
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    const std::int64_t freed = booked_before_[column] - booked(binding, column);
    free_[column][node] += freed;
    room_freed_ |= freed > 0;
  }
  if (!is_changed_[node]) changed_.push_back(node);
  is_changed_[node] = true;
  if (binding.sent == 0) binding.sent_template.reset();
  if (binding.planned > 0 || binding.sent > 0 || binding.backoff_until != WallTime{}) return;
  placement.bindings.erase(node);
  placement.notes.erase(node);
  std::erase(nodes_[node].placements, &placement);
  if ((traits_[node] & kHasSlot) == 0) update_traits(node);
}

std::vector<NodeId> Model::take_changed_nodes() {
  for (const NodeId node : changed_) is_changed_[node] = false;
  std::erase_if(changed_, [&](NodeId node) { return nodes_[node].name.empty(); });
  return std::exchange(changed_, {});
}

bool Model::is_overbooked(NodeId node) const {
  return std::ranges::any_of(free_, [&](const auto& column) { return column[node] < 0; });
}

Amount Model::fleet_allocatable(const std::string& resource) const {
  if (resource == kPods && nodes_without_pods_ > 0) return Amount::unlimited();
  const auto found = totals_.find(resource);
  if (found == totals_.end()) return {};
  return Amount{static_cast<std::int64_t>(std::min<__int128_t>(found->second, kUnlimited))};
}

std::string_view Model::group_name(const Rules& rules, NodeId node) const {
  if (rules.by().empty()) return nodes_[node].name;
  const auto found = nodes_[node].labels.find(rules.by());
  return found == nodes_[node].labels.end() ? std::string_view{} : found->second;
}

std::shared_ptr<const Grouping> Model::grouping(const Rules& rules) const {
  if (groupings_.size() >= kMostGroupings) groupings_.clear();
  auto& known = groupings_[{rules.by(), rules.selector}];
  if (known) return known;
  std::vector<std::pair<std::string_view, NodeId>> picked;
  for (const auto& [name, id] : ids_) {
    const std::string_view group = group_name(rules, id);
    if (!group.empty() && api::matches(rules.selector, nodes_[id].labels))
      picked.emplace_back(group, id);
  }
  if (!rules.by().empty()) {
    std::ranges::stable_sort(picked, {}, &decltype(picked)::value_type::first);
  }
  Grouping made;
  made.group_of.assign(nodes_.size(), Grouping::kNone);
  made.place_of.resize(nodes_.size());
  for (const auto& [group, id] : picked) {
    if (made.names.empty() || made.names.back() != group) {
      made.names.emplace_back(group);
      made.hashes.push_back(hash_name(group));
      made.starts.push_back(made.nodes.size());
    }
    made.group_of[id] = made.names.size() - 1;
    made.place_of[id] = made.nodes.size();
    made.nodes.push_back(id);
  }
  made.starts.push_back(made.nodes.size());
  return known = std::make_shared<const Grouping>(std::move(made));
}

}  // namespace allot::cluster
