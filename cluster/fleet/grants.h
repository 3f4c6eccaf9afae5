#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "api/hub_state.pb.h"
#include "cluster/store/store.h"

namespace allot::cluster {

// A stored set of records that expire: join tokens, tenants' credentials, or the keys of deleted
// nodes.
class Grants {
 public:
  // `kind` is the prefix of the records' keys, such as "token". Each change is added to `unsaved`,
  // which the owner stores.
  Grants(const std::string& kind, Writes& unsaved) : prefix_(kind + "/"), unsaved_(unsaved) {}

  void load(const Records& records);
  // Null for a grant that is unknown or has expired.
  const api::StoredGrant* find(const std::string& name, WallTime now) const;
  const std::map<std::string, api::StoredGrant>& all() const { return all_; }
  void put(const std::string& name, api::StoredGrant grant);
  void erase(const std::string& name);
  api::GrantList list() const;

  // Erases the expired grants. It looks for them only about once a minute.
  void sweep(WallTime now);

 private:
  std::string prefix_;
  std::map<std::string, api::StoredGrant> all_;
  Writes& unsaved_;
  WallTime swept_at_;
};

}  // namespace allot::cluster
