#include "cluster/store/records.h"

#include "api/fields.h"
#include "api/hub_state.pb.h"
#include "lib/text/strings.h"
#include "lib/tls/secrets.h"

namespace allot::cluster {

void check_format(const Records& records) {
  const auto found = records.find(kFormatKey);
  const auto format = found == records.end() ? std::nullopt : to_number<int>(found->second);
  if (!format || !records.contains(kAuthorityKey)) throw failure("this is not a hub's state");
  if (*format > kStoreFormat) {
    throw failure("the state has format {} and this hub reads up to {}; upgrade it", *format,
                  kStoreFormat);
  }
}

std::string pack(const Writes& writes) {
  api::StoredRecords packed;
  for (const auto& [key, value] : writes) {
    api::StoredRecords::Record& record = *packed.add_records();
    record.set_key(key);
    if (value) record.set_value(*value);
  }
  packed.set_digest(digest(packed.SerializeAsString()));
  return packed.SerializeAsString();
}

Writes unpack(const std::string& bytes) {
  api::StoredRecords packed;
  const bool parsed = packed.ParseFromString(bytes);
  const std::string expected = std::exchange(*packed.mutable_digest(), "");
  if (!parsed || digest(packed.SerializeAsString()) != expected) {
    throw bad_input("it is damaged, cut short, or not a hub's backup");
  }
  Writes writes;
  for (api::StoredRecords::Record& record : *packed.mutable_records()) {
    auto& value = writes[record.key()];
    if (record.has_value()) value = std::move(*record.mutable_value());
  }
  return writes;
}

}  // namespace allot::cluster
