#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "api/hub_state.pb.h"
#include "cluster/store/store.h"
#include "lib/text/duration.h"

namespace allot::cluster {

// One kind of credential, or of its memory, that lasts until it expires or is revoked.
class Grants {
 public:
  // "token", say.
  explicit Grants(const std::string& kind) : prefix_(kind + "/") {}

  void load(const Records& records);
  // Nothing for one that has expired.
  const api::StoredGrant* find(const std::string& name, WallTime now) const;
  const std::map<std::string, api::StoredGrant>& all() const { return all_; }
  void put(const std::string& name, api::StoredGrant grant);
  void erase(const std::string& name);
  api::GrantList list() const;

  // Also forgets those that have expired.
  void save(WallTime now, Writes& writes);

 private:
  std::string prefix_;
  std::map<std::string, api::StoredGrant> all_;
  Writes unsaved_;
  WallTime swept_at_;
};

}  // namespace allot::cluster
