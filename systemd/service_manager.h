#pragma once

#include <sys/types.h>

#include <vector>

#include "lib/errors/error.h"
#include "systemd/properties.h"

namespace allot::systemd {

struct ServiceCommand {
  std::string executable;
  std::vector<std::string> arguments;  // from argv[0] on, passed exactly as they are
  std::vector<std::string> environment;
  std::string directory;
  uid_t uid = 0;
  gid_t gid = 0;
  int oom_score_adjust = 0;

  // Isolation for a command that the hub placed, which has no `uid` and `gid` of its own.
  struct Sandbox {
    std::string user;         // "" for DynamicUser=, which also makes the system read-only
    std::string temporary{};  // the folder that it sees as /tmp
  };
  std::optional<Sandbox> sandbox{};
};

// A unit that systemd forgets when it ends: a service, or else a scope around `pid`.
struct TransientUnit {
  std::string name;
  std::string description;
  std::string slice;
  Limits limits;
  std::optional<ServiceCommand> service{};
  pid_t pid = 0;
};

// The files from which systemd has loaded a unit.
struct LoadedFiles {
  std::vector<std::string> paths{};  // the unit's own file, if any, and then its drop-ins
  bool has_changed = false;          // the files on disk differ, until the next daemon-reload
};

// What allot asks of systemd. No call waits or throws: `done` runs later, on the event loop, when
// the change or the job is complete.
class ServiceManager {
 public:
  virtual ~ServiceManager() = default;

  // Runs after a daemon-reload, and when the connection to systemd is lost, as in a daemon-reexec.
  std::function<void()> on_reloaded = [] {};

  // Whether a daemon-reload is under way, during which systemd's generated files are incomplete.
  virtual bool is_reloading() = 0;

  // Gives systemd's major version, such as 252, or nothing if systemd did not answer.
  virtual void get_version(std::function<void(std::optional<int>)> done) = 0;
  // Gives nothing if systemd did not answer.
  virtual void get_loaded_files(const std::string& unit,
                                std::function<void(const std::optional<LoadedFiles>&)> done) = 0;
  // Sets runtime properties, all at once.
  virtual void set_limits(const std::string& unit, const Limits& limits, Done done) = 0;
  virtual void start(const std::string& unit, Done done) = 0;
  virtual void start_transient(const TransientUnit& unit, Done done) = 0;
  // A unit that is already gone counts as stopped.
  virtual void stop(const std::string& unit, Done done) = 0;
  // The same for a unit of the manager that runs in user@UID.service.
  virtual void stop_user_unit(uid_t user, const std::string& unit, Done done) = 0;
  virtual void kill(const std::string& unit, int signal, Done done) = 0;
  virtual void reload(Done done) = 0;
};

}  // namespace allot::systemd
