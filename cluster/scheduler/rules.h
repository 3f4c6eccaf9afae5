#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/bundle.pb.h"
#include "api/fields.h"
#include "api/values.h"

namespace allot::cluster {

using Count = std::int64_t;
using api::kMostReplicas;

// A workload's `distribution.policy`: how its replicas are divided among groups.
enum class Division { kEven, kWeighted, kProportional, kPacked, kSingle, kReplicate };
// "" means even. Throws for an unknown policy, suggesting the nearest match.
Division parse_division(std::string_view policy);

// Properties of a node, as bits. A node can take a replica if it has every bit of the template's.
//
// - kSchedulable: online, not cordoned, and admitting work that requests memory.
// - kAdmitsBestEffort: admitting work that requests no memory, which memory pressure rules out.
// - kRunsCommands: the agent can start services, and does not only report.
// - kHasSlot: below the limit of workloads on one node.
enum Trait : std::uint8_t {
  kSchedulable = 1,
  kAdmitsBestEffort = 2,
  kRunsCommands = 4,
  kHasSlot = 8
};

// What a replica runs and requests, with the requests parsed for fast comparison.
struct Template {
  struct Need {
    // The resource's index in Model::resources().
    std::size_t column;
    std::int64_t amount;
  };

  api::ReplicaTemplate spec;
  std::uint64_t hash = 0;
  // The requests of one replica. They always include pods=1.
  Resources requests{};
  std::vector<Need> needs{};
  std::uint8_t traits = 0;
};
using TemplateHandle = std::shared_ptr<const Template>;

// A Workload document, ready for planning.
struct Rules {
  using Intern = std::function<TemplateHandle(const api::ReplicaTemplate&)>;
  static Rules compile(const api::WorkloadSpec& spec, const Intern& intern);

  api::WorkloadSpec spec;
  Count replicas = 0;
  Division division = Division::kEven;
  api::Labels selector{};
  std::map<std::string, Count, std::less<>> weights{};
  Count max_groups = kMostReplicas;
  Count min_per_group = 0;
  Count max_per_group = kMostReplicas;
  Count max_per_node = kMostReplicas;
  TemplateHandle base{};
  std::map<std::string, TemplateHandle, std::less<>> overrides{};

  const std::string& by() const { return spec.distribution().by(); }
  bool packs() const { return division == Division::kPacked || division == Division::kSingle; }
  bool runs() const { return !spec.command().empty(); }
  // The group's override, or else the base template.
  const TemplateHandle& template_for(std::string_view group) const;
  // A group with a weight of zero gets no replicas.
  Count weight_of(std::string_view group) const;
  // How many of `placed` replicas may be unready during a roll. It is at least one.
  Count max_unavailable(Count placed) const;
  // Whether both have the same selector and distribution.
  bool divides_like(const Rules& other) const;
};

Count replicas_of(const api::WorkloadSpec& spec);

// The template with the group's overrides applied. For the group "" that is the base template.
api::ReplicaTemplate template_of(const api::WorkloadSpec& spec, const std::string& group);

}  // namespace allot::cluster
