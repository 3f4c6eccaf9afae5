#include "reporters/status_file.h"

#include "api/json.h"
#include "api/node_status.pb.h"
#include "files/files.h"

namespace allot {

std::string status_file_path(const std::string& run_dir) { return run_dir + "/status.json"; }

void StatusFile::report(const v1::NodeStatus& status) {
  replace_file(path_, to_json(status), Survives::kCrash);
}

}  // namespace allot
