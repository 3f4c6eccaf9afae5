#pragma once

#include <fmt/format.h>

#include <string>

#include "tests/harness/dice.h"

namespace allot::cluster {

// A random `distribution`, in YAML. Its groups are the zones z0 to z2, or else nodes, of which only
// n0 to n2 get weights.
inline std::string any_distribution(Dice& dice) {
  constexpr auto kPolicies =
      std::to_array({"even", "weighted", "proportional", "packed", "single", "replicate"});
  const std::string policy = kPolicies.at(dice.below(kPolicies.size()));
  const bool by_zone = dice.flip();
  std::string text = fmt::format("{{policy: {}{}", policy, by_zone ? ", by: zone" : "");
  if (policy == "weighted") {
    text += fmt::format(", weights: {{{0}0: {1}", by_zone ? 'z' : 'n', 1 + dice.below(3));
    for (const int group : {1, 2}) {
      text += fmt::format(", {}{}: {}", by_zone ? 'z' : 'n', group, dice.below(4));
    }
    text += "}";
  }
  const auto sometimes = [&](const char* key, int least, int choices) {
    if (dice.below(5) == 0) text += fmt::format(", {}: {}", key, least + dice.below(choices));
  };
  if (policy != "single") sometimes("maxGroups", 1, 3);
  sometimes("maxPerNode", 2, 4);
  if (policy != "replicate") {
    sometimes("minPerGroup", 1, 2);
    sometimes("maxPerGroup", 2, 6);
  }
  return text + "}";
}

// Random requests and priority for a Workload, in YAML, sometimes with overrides or a nodeSelector.
inline std::string any_template(Dice& dice) {
  std::string text = fmt::format("requests: {{cpu: {}m, memory: 1Gi}}\n", 250 << dice.below(4));
  text += fmt::format("priority: {}\n", -dice.below(3));
  if (dice.below(4) == 0) text += "overrides: {z1: {requests: {cpu: 750m}}}\n";
  if (dice.below(5) == 0) text += fmt::format("nodeSelector: {{zone: z{}}}\n", dice.below(3));
  return text;
}

inline std::string workload_text(const std::string& name, std::int64_t replicas,
                                 const std::string& rest) {
  return fmt::format("---\nkind: Workload\nname: {}\nreplicas: {}\n{}\n", name, replicas, rest);
}

}  // namespace allot::cluster
