#pragma once

#include <string>

#include "files/descriptor.h"

namespace allot {

std::string socket_path(const std::string& run_dir);

// Makes this process the one agent of a run directory, for as long as the object lives.
class RunFolderClaim {
 public:
  explicit RunFolderClaim(const std::string& run_dir);

 private:
  Descriptor lock_;
  Descriptor beacon_;
};

// Any user may ask.
bool agent_is_running(const std::string& run_dir);

}  // namespace allot
