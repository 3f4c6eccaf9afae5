#pragma once

#include <span>

#include "cli/fleet/hub_client.h"

namespace allot::cli {

// One kind of thing that the hub holds.
struct FleetKind {
  // The singular that the hub's Delete takes, such as "config".
  std::string_view name;
  std::string_view plural;
  // The `kind` in a manifest file, such as "NodeConfig", or "" if there is no such document.
  std::string_view document;
  std::unique_ptr<google::protobuf::Message> (*fetch)(const HubClient&, const api::Names&);
  std::string (*table)(const google::protobuf::Message& list);
  std::string (*description)(const google::protobuf::Message& list);
};

std::span<const FleetKind> all_kinds();

struct Selection {
  const FleetKind& kind;
  std::vector<std::string> names;
};
// Parses a kind and any names, such as "nodes n1 n2", "node/n1" or "NodeConfig big". Refuses an
// unknown kind, and suggests the nearest match.
Selection parse_selection(const std::vector<std::string>& operands);

}  // namespace allot::cli
