#include "cluster/manifests/checks.h"

#include "agent/config/hub_settings.h"
#include "agent/config/settings_file.h"
#include "api/values.h"
#include "cluster/manifests/fleet_checks.h"
#include "cluster/rebalance/plugin.h"
#include "cluster/scheduler/rules.h"
#include "lib/text/strings.h"
#include "resources/portion.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

// Leaves room for a replica's number in the name of its unit.
constexpr std::size_t kLongestName = 56;
constexpr std::size_t kMostLabels = 64;
constexpr std::size_t kMostResources = 16;
constexpr std::size_t kMostOverrides = 256;
constexpr std::size_t kLargestTemplate = std::size_t{16} << 10;
constexpr std::size_t kLargestTemplates = std::size_t{256} << 10;
constexpr std::size_t kLargestSettings = std::size_t{4} << 10;
constexpr int kMostProfiles = 100;
constexpr std::uint32_t kMostMoves = 10'000;

void check_name(const Field& field, const std::string& name) {
  if (is_name(name, kLongestName)) return;
  throw field["name"].refusal(
      "{} is not a name; use up to {} letters, digits and - _ . , starting with a letter or digit",
      quote(name), kLongestName);
}

void check_label_map(const Field& field, const api::Quantities& labels) {
  field.check([&] { check_labels(api::sorted(labels)); });
}

// Validates a map from resource names, and replaces each value by `canonical(name, text)`.
template <typename Canonical>
void check_by_resource(const Field& field, api::Quantities& quantities,
                       const Canonical& canonical) {
  if (quantities.size() > kMostResources) {
    throw field.refusal("names more than the limit of {} resources", kMostResources);
  }
  api::Quantities checked;
  for (const auto& entry : api::sorted(quantities)) {
    field[entry.first].check([&] {
      const std::string name = parse_resource_name(entry.first);
      if (checked.contains(name)) throw bad_input("{} is given twice; keep one", name);
      checked[name] = canonical(name, std::string(trim(entry.second)));
    });
  }
  quantities.swap(checked);
}

std::string canonical_amount(const std::string& name, const std::string& text) {
  return format_amount(name, parse_amount(name, text));
}

Resources check_amounts(const Field& field, api::Quantities& quantities) {
  check_by_resource(field, quantities, canonical_amount);
  return api::from_quantities(quantities);
}

void check_duration(const Field& field, const std::string& text, Duration least = {}) {
  if (text.empty() || field.check([&] { return parse_duration(text); }) >= least) return;
  throw field.refusal("{} is too short; give {} or more", quote(text), format_duration(least));
}

void check_share(const Field& field, const std::string& text) {
  if (text.empty()) return;
  const Portion share = field.check([&] { return Portion::parse("the count", text); });
  if (share.of(Amount{kMostReplicas}).is_zero()) {
    throw field.refusal("zero would let nothing change; give 1 or more, or a percentage");
  }
}

void check_environment(const Field& field, const api::Quantities& environment) {
  for (const auto& [name, value] : api::sorted(environment)) {
    if (!is_word(name, "_") || to_number<int>(name.substr(0, 1)) || name.starts_with("ALLOT_")) {
      throw field[name].refusal("use letters, digits and _ , beginning with no digit nor ALLOT_");
    }
  }
}

void check_distribution(const Field& field, const api::Distribution& wanted) {
  const Division division = field["policy"].check([&] { return parse_division(wanted.policy()); });
  if (!wanted.by().empty()) field["by"].check([&] { api::parse_label_name(wanted.by()); });
  const bool weighs =
      std::ranges::any_of(wanted.weights(), [](const auto& one) { return one.second > 0; });
  if (division == Division::kWeighted && !weighs) {
    throw field["weights"].refusal("{}; give at least one group a weight above zero",
                                   wanted.weights().empty() ? "is missing" : "are all zero");
  }
  if (division != Division::kWeighted && !wanted.weights().empty()) {
    throw field["weights"].refusal("count only with \"policy: weighted\"; add that, or drop them");
  }
  for (const auto& [key, present, most] :
       {std::tuple{"maxGroups", wanted.has_max_groups(), wanted.max_groups()},
        std::tuple{"maxPerGroup", wanted.has_max_per_group(), wanted.max_per_group()},
        std::tuple{"maxPerNode", wanted.has_max_per_node(), wanted.max_per_node()}}) {
    if (present && (most == 0 || most > kMostReplicas)) {
      throw field[key].refusal("must be from 1 to {}; leave it out for no limit", kMostReplicas);
    }
  }
  const bool per_node = wanted.by().empty() && wanted.has_max_per_node();
  if ((wanted.has_max_per_group() && wanted.min_per_group() > wanted.max_per_group()) ||
      (per_node && wanted.min_per_group() > wanted.max_per_node())) {
    throw field["minPerGroup"].refusal("is above the maximum; lower it");
  }
  if (division == Division::kReplicate &&
      (wanted.min_per_group() > 0 || wanted.has_max_per_group())) {
    throw field["policy"].refusal(
        "replicate gives each group the full count; drop its minimum and maximum");
  }
  if (division == Division::kSingle && wanted.max_groups() > 1) {
    throw field["maxGroups"].refusal("single uses one group; drop this, or use packed");
  }
}

template <typename Value>
void lower_keys(google::protobuf::Map<std::string, Value>& map) {
  const auto written = api::sorted(map);
  map.clear();
  for (const auto& [key, value] : written) map[lower_case(key)] = value;
}

void check_template(const Field& field, const api::ReplicaTemplate& replica) {
  field.check([&] {
    check_limits(api::from_quantities(replica.requests()), api::from_quantities(replica.limits()));
  });
  if (replica.ByteSizeLong() > kLargestTemplate) {
    throw field.refusal("the command and environment pass the limit of {} KiB",
                        kLargestTemplate >> 10);
  }
}

void check_limit_range(const Field& field, api::LimitRange& range) {
  const Resources usual = check_amounts(field["default"], *range.mutable_default_());
  const Resources least = check_amounts(field["min"], *range.mutable_min());
  const Resources most = check_amounts(field["max"], *range.mutable_max());
  for (const auto& [low, high, key] :
       {std::tuple{&least, &most, "min"}, std::tuple{&least, &usual, "min"},
        std::tuple{&usual, &most, "default"}}) {
    for (const auto& [name, amount] : *low) {
      if (name == kPods) throw field[key][name].refusal("a replica is one pod; drop this");
      if (amount <= amount_of(*high, name, amount)) continue;
      throw field[key][name].refusal("min, default and max must be in rising order");
    }
  }
}

// Whether a token sent to this URL is hidden from the network: the URL is HTTPS or loopback.
bool is_private(std::string_view url) {
  if (url.starts_with("https://")) return true;
  url.remove_prefix(std::string_view("http://").size());
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  const std::string_view host = authority.substr(0, authority.rfind(':'));
  return authority.find('@') == std::string_view::npos &&
         (host == "127.0.0.1" || host == "localhost" || host == "[::1]");
}

}  // namespace

void check_labels(const api::Labels& labels) {
  if (labels.size() > kMostLabels) throw bad_input("the limit is {} labels", kMostLabels);
  for (const auto& [name, value] : labels) {
    api::parse_label_name(name);
    api::parse_label_value(value);
  }
}

void check(const Field& field, api::NodeConfig& config) {
  check_name(field, config.name());
  check_label_map(field["nodeSelector"], config.node_selector());
  for (std::string& name : *config.mutable_node_names()) {
    name = field["nodeNames"].check([&] { return api::parse_node_name(name); });
  }
  // An empty list would select every node, which is unlikely to be meant.
  if (field.node().find("nodeNames") != nullptr && config.node_names().empty()) {
    throw field["nodeNames"].refusal("is empty; name a node, or drop it to pick all");
  }
  check_share(field["rollout"]["firstWave"], config.rollout().first_wave());
  check_duration(field["rollout"]["soak"], config.rollout().soak());

  const YamlNode* settings = field.node().find("settings");
  if (settings == nullptr || settings->type != YamlNode::Type::kMap) {
    throw field["settings"].refusal("takes a map, such as {{systemReserved: {{memory: 1Gi}}}}");
  }
  agent::Assignments assignments;
  try {
    assignments = agent::read_settings(*settings, std::string(field.file()));
    agent::check_hub_may_set(assignments);
    agent::build_settings(assignments);
  } catch (const Error& error) {
    throw bad_input("{} (in the settings of NodeConfig {})", error.what(), quote(config.name()));
  }
  for (agent::Assignment& assignment : assignments)
    assignment.source = "NodeConfig " + config.name();
  *config.mutable_settings() = agent::to_texts(assignments);
  std::size_t size = 0;
  for (const api::SettingText& one : config.settings()) size += one.ByteSizeLong();
  if (size > kLargestSettings) {
    throw field["settings"].refusal("pass the limit of {} KiB", kLargestSettings >> 10);
  }
}

void check(const Field& field, api::WorkloadSpec& workload) {
  check_name(field, workload.name());
  field["replicas"].check([&] { api::check_replicas(workload.replicas()); });
  if (workload.distribution().by().empty()) {
    // Without `by` the groups are nodes, whose names are in lower case.
    lower_keys(*workload.mutable_overrides());
    if (workload.has_distribution())
      lower_keys(*workload.mutable_distribution()->mutable_weights());
  }
  if (!workload.command().empty())
    field["command"].check([&] { api::check_program(workload.command(0)); });
  check_environment(field["environment"], workload.environment());
  if (!workload.user().empty()) field["user"].check([&] { api::parse_user_name(workload.user()); });
  check_amounts(field["requests"], *workload.mutable_requests());
  check_amounts(field["limits"], *workload.mutable_limits());
  check_label_map(field["nodeSelector"], workload.node_selector());
  check_label_map(field["labels"], workload.labels());
  check_distribution(field["distribution"], workload.distribution());
  check_share(field["maxUnavailable"], workload.max_unavailable());
  check_duration(field["readyAfter"], workload.ready_after());
  check_template(field[workload.limits().empty() ? "requests" : "limits"],
                 template_of(workload, ""));
  if (workload.overrides().size() > kMostOverrides) {
    throw field["overrides"].refusal("the limit is {} groups", kMostOverrides);
  }
  for (auto& [group, changes] : *workload.mutable_overrides()) {
    const Field inner = field["overrides"][group];
    if (group.empty()) throw inner.refusal("name the group");
    check_amounts(inner["requests"], *changes.mutable_requests());
    check_environment(inner["environment"], changes.environment());
    check_template(inner, template_of(workload, group));
  }
  if (size_of_templates(workload) > kLargestTemplates) {
    throw field["overrides"].refusal(
        "with a copy of the rest for each, they pass the limit of {} KiB", kLargestTemplates >> 10);
  }
}

void check(const Field& field, api::TenantSpec& tenant) {
  check_name(field, tenant.name());
  check_by_resource(field["hard"], *tenant.mutable_hard(),
                    [](const std::string& name, const std::string& text) {
                      Portion::parse(name, text);
                      return text.ends_with('%') ? text : canonical_amount(name, text);
                    });
  if (tenant.has_limit_range())
    check_limit_range(field["limitRange"], *tenant.mutable_limit_range());
}

void check(const Field& field, api::QuotaSource& source) {
  check_name(field, source.name());
  const std::string& url = source.url();
  if (!url.starts_with("https://") && !url.starts_with("http://")) {
    throw field["url"].refusal("give a URL that starts with https:// or http://");
  }
  if (!source.token_file().empty() && !is_private(url)) {
    throw field["url"].refusal("plain HTTP would show the token to the network; use https://");
  }
  for (const auto& [key, path] :
       {std::pair{"tokenFile", source.token_file()}, std::pair{"caFile", source.ca_file()}}) {
    if (!path.empty() && !path.starts_with('/')) {
      throw field[key].refusal("give an absolute path on the hub's machine");
    }
  }
  check_duration(field["interval"], source.interval(), 1s);
  static constexpr auto kUnits =
      std::to_array<std::string_view>({"", "B", "Ki", "Mi", "Gi", "Ti", "k", "M", "G", "T"});
  if (std::ranges::count(kUnits, source.memory_unit()) == 0) {
    throw field["memoryUnit"].refusal("write B, Ki, Mi, Gi, Ti, k, M, G or T");
  }
}

void check(const Field& field, api::RebalancePolicy& policy) {
  check_name(field, policy.name());
  check_duration(field["interval"], policy.interval(), 1s);
  const auto& caps = policy.max_moves();
  if (std::max({caps.per_node(), caps.per_workload(), caps.total()}) > kMostMoves) {
    throw field["maxMoves"].refusal("the limit is {} moves in a cycle", kMostMoves);
  }
  if (policy.profiles().empty() || policy.profiles_size() > kMostProfiles) {
    throw field["profiles"].refusal("give from 1 to {} profiles", kMostProfiles);
  }
  std::set<std::string> names;
  for (int index = 0; index < policy.profiles_size(); ++index) {
    const auto& profile = policy.profiles(index);
    const Field inner = field["profiles"].item(index);
    check_name(inner, profile.name());
    if (!names.insert(profile.name()).second)
      throw inner["name"].refusal("is given twice; rename one");
    check_label_map(inner["evictor"]["selector"], profile.evictor().selector());
    check_duration(inner["evictor"]["minAge"], profile.evictor().min_age());
    if (profile.plugins().empty() || profile.plugins_size() > kMostPluginsInProfile) {
      throw inner["plugins"].refusal("give from 1 to {} plugins", kMostPluginsInProfile);
    }
    for (int next = 0; next < profile.plugins_size(); ++next) {
      inner["plugins"].item(next).check([&] { make_plugin(profile.plugins(next)); });
    }
  }
}

void check(const Field& field, api::NodeSpec& node) {
  node.set_name(field["name"].check([&] { return api::parse_node_name(node.name()); }));
  check_label_map(field["labels"], node.labels());
  check_amounts(field["allocatable"], *node.mutable_allocatable());
  check_amounts(field["capacity"], *node.mutable_capacity());
  check_amounts(field["requested"], *node.mutable_requested());
  if (node.allocatable().empty()) *node.mutable_allocatable() = node.capacity();
  if (node.allocatable().empty()) throw field["allocatable"].refusal("is missing; add it");
}

}  // namespace allot::cluster
