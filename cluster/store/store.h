#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/tls/identity.h"

namespace allot::cluster {

using Records = std::map<std::string, std::string>;
// New values by key. A key whose value is nullopt is deleted.
using Writes = std::map<std::string, std::optional<std::string>>;

// The key-value store of a fleet's state, in SQLite or etcd. It also elects the leader, which is
// the only hub that may write. Calls block, and must come from one thread at a time.
class Store {
 public:
  virtual ~Store() = default;

  // Tries to become the leader, which others will find at `address`. Returns nothing on success.
  // Otherwise it returns the leader's address with etcd ("" if unknown), or the folder with SQLite.
  virtual std::optional<std::string> claim(const std::string& address) = 0;
  virtual void resign() = 0;
  // Whether this process is still the leader. Any thread may call this, and it does not block.
  virtual bool leads() const = 0;

  // A consistent snapshot of all records. Any process may read, leader or not.
  virtual Records read_all() = 0;
  virtual std::optional<std::string> read(const std::string& key) = 0;
  // Writes all or nothing, and returns when the data is on disk. Throws an error of kind kDenied if
  // this process is not the leader.
  virtual void write(const Writes& writes) = 0;
};

std::unique_ptr<Store> open_sqlite_store(const std::string& folder);

struct EtcdSettings {
  std::vector<std::string> urls;
  std::string prefix = "/allot";
  TlsIdentity tls{};
};
std::unique_ptr<Store> open_etcd_store(EtcdSettings settings);

}  // namespace allot::cluster
