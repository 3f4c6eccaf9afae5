#pragma once

#include <functional>
#include <set>

#include "api/fields.h"
#include "api/hub_state.pb.h"

namespace allot::cluster {

using ConfigLayers = google::protobuf::RepeatedPtrField<api::StoredNode::Layer>;

// The NodeConfigs, and what they come to on each node.
class Configs {
 public:
  const std::map<std::string, api::StoredConfig>& all() const { return all_; }
  // Nothing for one that is deleted.
  const api::NodeConfig* find(const std::string& name) const;
  void put(api::StoredConfig config);
  void erase(const std::string& name);

  // Refuses more than a node's record could hold.
  void check_limits() const;

  // In the order of merging.
  ConfigLayers layers_for(const std::string& node, const api::Labels& labels) const;

 private:
  std::map<std::string, api::StoredConfig> all_;
  std::set<std::string> without_names_;
  std::map<std::string, std::set<std::string>> by_node_;
};

// `wanted`, but each config that `holds_back` picks is as it is in `present`.
ConfigLayers mix(const ConfigLayers& wanted, const ConfigLayers& present,
                 const std::function<bool(const std::string&)>& holds_back);
// The configs by which they differ.
std::set<std::string> differences(const ConfigLayers& left, const ConfigLayers& right);

}  // namespace allot::cluster
