#include "cli/agent_client.h"

#include <unistd.h>

#include "api/json.h"
#include "lib/files/files.h"

namespace allot::cli {
namespace {

constexpr Duration kStatusTimeout = std::chrono::seconds{8};

}  // namespace

bool AgentClient::has_socket_access() const {
  return ::access(api::socket_path(run_dir_).c_str(), W_OK) == 0 || errno != EACCES;
}

Error AgentClient::not_running() const {
  if (run_dir_ != api::kDefaultRunDir) {
    return failure("no allotd is running with --run-dir {}; start one, or check the folder",
                   run_dir_);
  }
  return failure("allotd is not running; start it with 'sudo systemctl start allotd'");
}

void AgentClient::require_access() const {
  if (!has_socket_access())
    throw failure("this needs root, or the user who runs allotd; repeat it with sudo");
  if (!is_running()) throw not_running();
}

api::NodeStatus AgentClient::published_status() const {
  const auto text = read_if_present(api::status_file_path(run_dir_));
  if (!text) throw not_running();
  api::NodeStatus status;
  at_place(api::status_file_path(run_dir_), [&] { api::from_json(*text, status); });
  if (!is_running())
    api::mark_not_ready(status,
                        {reasons::kAgentStopped, "allotd is not running; this is its last report"},
                        wall_now());
  return status;
}

api::NodeStatus AgentClient::status() const {
  if (!is_running() || !has_socket_access()) return published_status();
  try {
    return call(&AgentStub::GetStatus, {}, kStatusTimeout);
  } catch (const Error&) {
    api::NodeStatus last = published_status();
    api::mark_not_ready(last,
                        {reasons::kAgentSilent, "allotd does not answer; this is its last report"},
                        wall_now());
    return last;
  }
}

}  // namespace allot::cli
