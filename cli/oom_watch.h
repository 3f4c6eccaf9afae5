#pragma once

#include <sys/types.h>

#include "lib/files/open_file.h"
#include "resources/amount.h"

namespace allot::cli {

// Follows the kernel's OOM kills in the cgroup of a child process. systemd removes that cgroup as
// soon as it is empty, so its counters are read each time that they change.
class OomWatch {
 public:
  explicit OomWatch(pid_t child);

  // Returns once the child has ended, without reaping it. It returns at once on a kernel that
  // cannot wait for both.
  void follow_until_exit();

  Amount kills() const { return kills_; }
  // Whether the cgroup ran out of memory at a limit of its own.
  bool reached_own_limit() const { return reached_own_limit_; }
  // Whether the counters could still be read when the child had ended.
  bool saw_the_end() const { return saw_the_end_; }

 private:
  bool read_counters();

  pid_t child_;
  OpenFile events_;
  Amount kills_;
  bool reached_own_limit_ = false;
  bool saw_the_end_ = false;
};

}  // namespace allot::cli
