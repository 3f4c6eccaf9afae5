#include "cluster/nodes/bundle.h"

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
  for (const auto& [placement, holding] : sent_to(model, member.id)) {
    fmt::format_to(std::back_inserter(contents), "\n{:x} {} {}", holding->sent_template->hash,
                   holding->sent, holding->step);
  }
  return digest(contents).substr(0, kHashDigits);
}

api::Bundle bundle_for(const Model& model, const Member& member) {
  api::Bundle bundle = settings_for(member);
  bundle.set_serial(member.record.serial());
  bundle.set_hash(member.record.hash());
  for (const auto& [placement, holding] : sent_to(model, member.id)) {
    api::Bundle::Entry& entry = *bundle.add_entries();
    *entry.mutable_replica() = holding->sent_template->spec;
    entry.set_replica_hash(holding->sent_template->hash);
    entry.set_count(holding->sent);
    entry.set_step(holding->step);
    entry.set_generation(holding->generation);
  }
  return bundle;
}

api::StoredNode stored_form(const Model& model, const Member& member) {
  api::StoredNode stored = member.record;
  for (const Placement* resident : model.node(member.id).residents) {
    *stored.add_holdings() = stored_form(*resident, resident->holdings.at(member.id));
  }
  return stored;
}

}  // namespace allot::cluster
