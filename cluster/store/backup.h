#pragma once

#include "cluster/store/store.h"

namespace allot::cluster {

// Hubs may be running. The file is owner-only, since it holds the authority's key.
void back_up(Store& store, const std::string& path);

enum class Existing { kRefuse, kReplace };
// Refuses while a hub runs.
void restore(Store& store, const std::string& path, Existing existing);

}  // namespace allot::cluster
