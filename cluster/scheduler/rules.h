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

enum class Division { kEven, kWeighted, kProportional, kPacked, kSingle, kReplicate };
// "" is even. Refuses an unknown policy, with the nearest match.
Division parse_division(std::string_view policy);

// What a node must be to take a replica, as bits.
enum Trait : std::uint8_t { kOpen = 1, kNeedsNoMemoryRequest = 2, kRunsCommands = 4, kHasSlot = 8 };

// What every replica of one kind is.
struct Template {
  struct Need {
    std::size_t column;  // of the model's table of free room
    std::int64_t amount;
  };

  api::ReplicaTemplate spec;
  std::uint64_t hash = 0;
  Resources requests{};  // with one of "pods"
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
  const TemplateHandle& template_for(std::string_view group) const;
  // Zero leaves the group out.
  Count weight_of(std::string_view group) const;
  // At least one.
  Count max_unavailable(Count placed) const;
  // Whether they divide the replicas in the same way.
  bool divides_like(const Rules& other) const;
};

Count replicas_of(const api::WorkloadSpec& spec);

// The base template, for a group that has no overrides.
api::ReplicaTemplate template_of(const api::WorkloadSpec& spec, const std::string& group);

}  // namespace allot::cluster
