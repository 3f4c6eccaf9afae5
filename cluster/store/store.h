#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/tls/identity.h"

namespace allot::cluster {

using Records = std::map<std::string, std::string>;
// A key without a value is deleted.
using Writes = std::map<std::string, std::optional<std::string>>;

// Where hubs keep their state. Calls block, and must come from one thread at a time.
class Store {
 public:
  virtual ~Store() = default;

  // Tries to become the one writer, known to others by `address`. Returns the address of whoever
  // is, if that is another.
  virtual std::optional<std::string> claim(const std::string& address) = 0;
  virtual void resign() = 0;
  // Whether the claim still stands. Any thread may ask, and it does not block.
  virtual bool leads() const = 0;

  // As they were at one moment. Reading needs no claim.
  virtual Records read_all() = 0;
  virtual std::optional<std::string> read(const std::string& key) = 0;
  // All or nothing, and on disk when it returns. Without the claim it writes nothing, and the fault
  // is kDenied.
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
