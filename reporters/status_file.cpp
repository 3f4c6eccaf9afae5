#include "reporters/status_file.h"

#include "api/json.h"
#include "api/node_status.pb.h"
#include "lib/files/files.h"

namespace allot::reporters {

void StatusFile::report(const api::NodeStatus& status) {
  replace_file(path_, api::to_json(status), Survives::kCrash);
}

}  // namespace allot::reporters
