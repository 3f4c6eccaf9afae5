#pragma once

#include <string>

#include "reporters/reporter.h"

namespace allot {

std::string status_file_path(const std::string& run_dir);

// Keeps the world-readable status.json, replacing it whole each time. It writes at once and never
// syncs: the run directory is in memory.
class StatusFile final : public Reporter {
 public:
  explicit StatusFile(const std::string& run_dir) : path_(status_file_path(run_dir)) {}
  void report(const v1::NodeStatus& status) override;

 private:
  std::string path_;
};

}  // namespace allot
