#pragma once

#include "cluster/store/records.h"

namespace allot::cluster {

// Copies the store to a file, which is safe while hubs run. Only the owner may read the file, since
// it holds the certificate authority's key.
void back_up(Store& store, const std::string& path);

enum class IfNotEmpty { kRefuse, kReplace };
// Replaces the store's contents by a backup. Throws if a hub is running.
void restore(Store& store, const std::string& path, IfNotEmpty if_not_empty);

}  // namespace allot::cluster
