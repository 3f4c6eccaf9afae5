#include "cluster/store/backup.h"

#include "lib/files/files.h"

namespace allot::cluster {

constexpr std::size_t kLargestBackup = std::size_t{2000} << 20;

void back_up(Store& store, const std::string& path) {
  const Records records = store.read_all();
  if (records.empty()) throw failure("the store is empty; check --data-dir or --etcd");
  check_format(records);
  replace_file(path, pack({records.begin(), records.end()}), Survives::kPowerCut, 0600);
}

void restore(Store& store, const std::string& path, IfNotEmpty if_not_empty) {
  const std::string bytes = read_file(path, kLargestBackup);
  Writes writes = at_place(path, [&] {
    Writes read = unpack(bytes);
    Records records;
    for (const auto& [key, value] : read) records[key] = value.value_or("");
    check_format(records);
    return read;
  });
  if (const auto other = store.claim("")) {
    throw failure("a hub is running ({}); stop every hub first", *other);
  }
  const Records present = store.read_all();
  if (!present.empty() && if_not_empty == IfNotEmpty::kRefuse) {
    throw failure("the store already holds a fleet; add --force to replace it");
  }
  for (const auto& [key, value] : present) writes.try_emplace(key);
  store.write(writes);
}

}  // namespace allot::cluster
