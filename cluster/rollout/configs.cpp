#include "cluster/rollout/configs.h"

#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

constexpr std::size_t kMostConfigs = 20'000;
constexpr std::size_t kMostWithoutNames = 100;
constexpr std::size_t kMostNamingOneNode = 10;

ConfigLayers in_order(ConfigLayers layers) {
  const auto rank = [](const api::StoredNode::Layer* one) {
    return std::tuple<int, bool, const std::string&>{one->order(), one->by_name(), one->config()};
  };
  std::sort(layers.pointer_begin(), layers.pointer_end(),
            [&](const auto* left, const auto* right) { return rank(left) < rank(right); });
  return layers;
}

}  // namespace

const api::NodeConfig* Configs::find(const std::string& name) const {
  const auto found = all_.find(name);
  return found == all_.end() || found->second.deleted() ? nullptr : &found->second.spec();
}

void Configs::erase(const std::string& name) {
  const auto old = all_.extract(name);
  if (!old) return;
  without_names_.erase(name);
  for (const std::string& node : old.mapped().spec().node_names()) {
    by_node_[node].erase(name);
    if (by_node_[node].empty()) by_node_.erase(node);
  }
}

void Configs::put(api::StoredConfig config) {
  const std::string name = config.spec().name();
  erase(name);
  if (!config.deleted()) {
    if (config.spec().node_names().empty()) without_names_.insert(name);
    for (const std::string& node : config.spec().node_names()) by_node_[node].insert(name);
  }
  all_[name] = std::move(config);
}

void Configs::check_limits() const {
  if (all_.size() > kMostConfigs || without_names_.size() > kMostWithoutNames) {
    throw bad_input("the limit is {} NodeConfigs, of which {} without nodeNames", kMostConfigs,
                    kMostWithoutNames);
  }
  for (const auto& [node, names] : by_node_) {
    if (names.size() <= kMostNamingOneNode) continue;
    throw bad_input("more than the limit of {} NodeConfigs name {}; merge some", kMostNamingOneNode,
                    node);
  }
}

ConfigLayers Configs::layers_for(const std::string& node, const api::Labels& labels) const {
  ConfigLayers layers;
  const auto add = [&](const std::set<std::string>& names) {
    for (const std::string& name : names) {
      const api::NodeConfig& config = all_.at(name).spec();
      if (!api::matches(api::sorted(config.node_selector()), labels)) continue;
      api::StoredNode::Layer& layer = *layers.Add();
      layer.set_config(name);
      *layer.mutable_settings() = config.settings();
      layer.set_order(config.order());
      layer.set_by_name(!config.node_names().empty());
    }
  };
  add(without_names_);
  if (const auto named = by_node_.find(node); named != by_node_.end()) add(named->second);
  return in_order(std::move(layers));
}

ConfigLayers merge_layers(const ConfigLayers& wanted, const ConfigLayers& present,
                          const std::function<bool(const std::string&)>& holds_back) {
  ConfigLayers layers;
  for (const ConfigLayers* some : {&wanted, &present}) {
    for (const auto& layer : *some) {
      if (holds_back(layer.config()) == (some == &present)) *layers.Add() = layer;
    }
  }
  return in_order(std::move(layers));
}

std::set<std::string> differences(const ConfigLayers& left, const ConfigLayers& right) {
  std::map<std::string, std::string> unmatched;
  for (const auto& layer : left) unmatched[layer.config()] = layer.SerializeAsString();
  std::set<std::string> names;
  for (const auto& layer : right) {
    const auto other = unmatched.extract(layer.config());
    if (!other || other.mapped() != layer.SerializeAsString()) names.insert(layer.config());
  }
  for (const auto& [name, bytes] : unmatched) names.insert(name);
  return names;
}

}  // namespace allot::cluster
