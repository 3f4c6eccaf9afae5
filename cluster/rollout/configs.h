#pragma once

#include <functional>
#include <set>

#include "api/fields.h"
#include "api/hub_state.pb.h"

namespace allot::cluster {

using ConfigLayers = google::protobuf::RepeatedPtrField<api::StoredNode::Layer>;

// The NodeConfig documents, indexed so that those which select a node are quick to find. A layer is
// one config's settings as given to one node.
class Configs {
 public:
  const std::map<std::string, api::StoredConfig>& all() const { return all_; }
  // Null for a config that is unknown or deleted.
  const api::NodeConfig* find(const std::string& name) const;
  void put(api::StoredConfig config);
  void erase(const std::string& name);

  // Throws if there are too many configs: in all, without nodeNames, or naming any one node.
  void check_limits() const;

  // The layers that a node should have, in the order in which they are merged.
  ConfigLayers layers_for(const std::string& node, const api::Labels& labels) const;

 private:
  std::map<std::string, api::StoredConfig> all_;
  std::set<std::string> without_names_;
  std::map<std::string, std::set<std::string>> by_node_;
};

// Returns `wanted`, except that each config for which `holds_back` is true stays as it is in
// `present`.
ConfigLayers merge_layers(const ConfigLayers& wanted, const ConfigLayers& present,
                          const std::function<bool(const std::string&)>& holds_back);
// The names of the configs that are in only one of the lists, or differ between them.
std::set<std::string> differences(const ConfigLayers& left, const ConfigLayers& right);

}  // namespace allot::cluster
