#pragma once

#include <span>

#include "cli/fleet/hub_client.h"

namespace allot::cli {

// One kind of thing that the hub holds.
struct FleetKind {
  std::string_view name;  // as the hub's Delete takes it
  std::string_view plural;
  std::string_view document;  // its kind in a file
  std::unique_ptr<google::protobuf::Message> (*fetch)(const HubClient&, const api::Names&);
  std::string (*table)(const google::protobuf::Message& list);
  std::string (*description)(const google::protobuf::Message& list);
};

std::span<const FleetKind> all_kinds();

struct Selection {
  const FleetKind& kind;
  std::vector<std::string> names;
};
// "nodes n1 n2", "node/n1", "NodeConfig big". Refuses an unknown kind, with the nearest match.
Selection parse_selection(const std::vector<std::string>& operands);

}  // namespace allot::cli
