#include "cluster/nodes/member.h"

#include <fmt/format.h>

#include "lib/tls/secrets.h"

namespace allot::cluster {
namespace {

constexpr std::size_t kHashDigits = 32;

api::Bundle settings_for(const Member& member) {
  api::Bundle bundle;
  for (const auto& layer : member.record.layers())
    bundle.mutable_settings()->MergeFrom(layer.settings());
  return bundle;
}

}  // namespace

std::string bundle_hash(const Model& model, const Member& member) {
  std::string contents = settings_for(member).SerializeAsString();
  for (const auto& [placement, binding] : sent_to(model, member.id)) {
    fmt::format_to(std::back_inserter(contents), "\n{:x} {} {}", binding->sent_template->hash,
                   binding->sent, binding->step);
  }
  return digest(contents).substr(0, kHashDigits);
}

api::Bundle bundle_for(const Model& model, const Member& member) {
  api::Bundle bundle = settings_for(member);
  bundle.set_serial(member.record.serial());
  bundle.set_hash(member.record.hash());
  for (const auto& [placement, binding] : sent_to(model, member.id)) {
    api::Bundle::Entry& entry = *bundle.add_entries();
    *entry.mutable_replica() = binding->sent_template->spec;
    entry.set_replica_hash(binding->sent_template->hash);
    entry.set_count(binding->sent);
    entry.set_step(binding->step);
    entry.set_generation(binding->generation);
  }
  return bundle;
}

api::StoredNode stored_form(const Model& model, const Member& member) {
  api::StoredNode stored = member.record;
  for (const Placement* placement : model.node(member.id).placements) {
    *stored.add_bindings() = stored_form(*placement, placement->bindings.at(member.id));
  }
  return stored;
}

}  // namespace allot::cluster
