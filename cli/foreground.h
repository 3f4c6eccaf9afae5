#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "lib/files/descriptor.h"

namespace allot::cli {

struct Account {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name{};  // empty if the user database does not know the uid
  std::string home{};
};

// The user's command as a child process that shares this one's terminal, files and signals.
class Foreground {
 public:
  // Forks, so it must be called before any thread is started. The child runs nothing until `start`,
  // and exits if this object or this process ends first.
  Foreground(const std::vector<std::string>& command, const std::optional<Account>& account);

  pid_t pid() const { return pid_; }
  // Lets the command run, and passes signals on to it from now on.
  void start(int oom_score_adjust, const std::string& scratch);
  // Waits for the command to end, and returns its wait status.
  int wait() const;

 private:
  pid_t pid_ = 0;
  Descriptor start_socket_;
};

// Ends this process as the child ended: with its exit code, or by its signal.
[[noreturn]] void exit_like(int wait_status);

}  // namespace allot::cli
