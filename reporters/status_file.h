#pragma once

#include "api/agent_paths.h"
#include "api/json.h"
#include "lib/files/files.h"
#include "reporters/reporter.h"

namespace allot::reporters {

// Keeps the world-readable status.json, replacing it whole each time. It writes at once and never
// syncs: the run directory is in memory.
class StatusFile final : public Reporter {
 public:
  explicit StatusFile(const std::string& run_dir) : path_(api::status_file_path(run_dir)) {}
  void report(const api::NodeStatus& status) override {
    replace_file(path_, api::to_json(status), Survives::kCrash);
  }

 private:
  std::string path_;
};

}  // namespace allot::reporters
