#pragma once

#include "cluster/store/store.h"
#include "lib/errors/error.h"

namespace allot::cluster {

// The format of the store's records. api/hub_state.proto lists the keys.

inline constexpr const char* kFormatKey = "format";
inline constexpr const char* kAuthorityKey = "authority";
inline constexpr int kStoreFormat = 1;

// Throws if the records are not a hub's state, or were written in a newer format.
void check_format(const Records& records);

// Convert to and from a serialized StoredRecords. unpack throws if the bytes are damaged or
// truncated.
std::string pack(const Writes& writes);
Writes unpack(const std::string& bytes);

template <typename Message>
Message parse_record(std::string_view key, const std::string& bytes) {
  Message message;
  if (!message.ParseFromString(bytes)) {
    throw failure("the stored record {} is damaged; restore a backup", quote(key));
  }
  return message;
}

// Calls `visit(name, message)` for each record whose key is the prefix and then a name.
template <typename Message, typename Visit>
void for_each_record(const Records& records, const std::string& prefix, const Visit& visit) {
  for (auto at = records.lower_bound(prefix); at != records.end() && at->first.starts_with(prefix);
       ++at) {
    visit(at->first.substr(prefix.size()), parse_record<Message>(at->first, at->second));
  }
}

}  // namespace allot::cluster
