#include "cli/fleet/kinds.h"

#include "cli/fleet/descriptions.h"
#include "cli/fleet/tables.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

using Message = google::protobuf::Message;

template <auto kMethod>
constexpr FleetKind kind(std::string_view name, std::string_view plural,
                         std::string_view document) {
  using List = decltype(std::declval<HubClient>().call(kMethod, api::Names{}));
  return {name,
          plural,
          document,
          [](const HubClient& hub, const api::Names& names) -> std::unique_ptr<Message> {
            return std::make_unique<List>(hub.call(kMethod, names));
          },
          [](const Message& list) { return table_of(static_cast<const List&>(list)); },
          [](const Message& list) {
            std::string text;
            for (const auto& item : static_cast<const List&>(list).items()) {
              text += (text.empty() ? "" : "\n") + description_of(item);
            }
            return text;
          }};
}

// In the order in which `allot delete -f` deletes them: a workload goes before its tenant.
constexpr auto kKinds = std::to_array<FleetKind>({
    kind<&HubStub::GetWorkloads>("workload", "workloads", "Workload"),
    kind<&HubStub::GetQuotaSources>("quotasource", "quotasources", "QuotaSource"),
    kind<&HubStub::GetTenants>("tenant", "tenants", "Tenant"),
    kind<&HubStub::GetConfigs>("config", "configs", "NodeConfig"),
    kind<&HubStub::GetRebalancePolicies>("rebalancepolicy", "rebalancepolicies", "RebalancePolicy"),
    kind<&HubStub::GetNodes>("node", "nodes", ""),
    kind<&HubStub::GetTokens>("token", "tokens", ""),
    kind<&HubStub::GetContexts>("context", "contexts", ""),
});

}  // namespace

std::span<const FleetKind> all_kinds() { return kKinds; }

Selection parse_selection(const std::vector<std::string>& operands) {
  if (operands.empty())
    throw bad_input("name a kind: nodes, configs, workloads or tenants; see --help for more");
  std::vector<std::string> names{operands.begin() + 1, operands.end()};
  const std::size_t slash = operands[0].find('/');
  if (slash != std::string::npos) names.insert(names.begin(), operands[0].substr(slash + 1));
  const std::string typed = lower_case(operands[0].substr(0, slash));
  std::vector<std::string_view> plurals;
  for (const FleetKind& known : kKinds) {
    const std::string document = lower_case(known.document);
    if (typed == known.name || typed == known.plural ||
        (!document.empty() && (typed == document || typed == document + "s"))) {
      return {known, std::move(names)};
    }
    plurals.push_back(known.plural);
  }
  throw bad_input("unknown kind {}; {}", quote(typed), did_you_mean(typed, plurals));
}

}  // namespace allot::cli
