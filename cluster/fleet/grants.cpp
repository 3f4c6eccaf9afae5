#include "cluster/fleet/grants.h"

#include "cluster/store/records.h"

namespace allot::cluster {

void Grants::load(const Records& records) {
  for_each_record<api::StoredGrant>(records, prefix_, [&](const std::string& name, auto grant) {
    all_[name] = std::move(grant);
  });
}

const api::StoredGrant* Grants::find(const std::string& name, WallTime now) const {
  const auto found = all_.find(name);
  return found == all_.end() || from_seconds(found->second.expires()) <= now ? nullptr
                                                                             : &found->second;
}

void Grants::put(const std::string& name, api::StoredGrant grant) {
  unsaved_[prefix_ + name] = grant.SerializeAsString();
  all_[name] = std::move(grant);
}

void Grants::erase(const std::string& name) {
  unsaved_[prefix_ + name] = std::nullopt;
  all_.erase(name);
}

api::GrantList Grants::list() const {
  api::GrantList list;
  for (const auto& [name, grant] : all_) {
    api::Grant& item = *list.add_items();
    item.set_name(name);
    item.set_expires(format_time(from_seconds(grant.expires())));
    *item.mutable_labels() = grant.labels();
    item.set_tenant(grant.tenant());
  }
  return list;
}

void Grants::sweep(WallTime now) {
  if (std::chrono::abs(now - swept_at_) <= std::chrono::minutes{1}) return;
  swept_at_ = now;
  for (auto at = all_.begin(); at != all_.end();) {
    const std::string name = at++->first;
    if (find(name, now) == nullptr) erase(name);
  }
}

}  // namespace allot::cluster
