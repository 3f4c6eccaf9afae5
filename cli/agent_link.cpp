#include "cli/agent_link.h"

#include <unistd.h>

#include "agent/run_folder.h"
#include "api/json.h"
#include "files/files.h"
#include "reporters/status_file.h"

namespace allot {
namespace {

constexpr Duration kStatusPatience = std::chrono::seconds{8};

}  // namespace

bool AgentLink::is_running() const { return agent_is_running(run_dir_); }

bool AgentLink::may_call() const {
  return ::access(socket_path(run_dir_).c_str(), W_OK) == 0 || errno != EACCES;
}

Error AgentLink::not_running() const {
  if (run_dir_ != kDefaultRunDir) {
    return failure("no allotd is running with --run-dir {}; start one, or check the folder",
                   run_dir_);
  }
  return failure("allotd is not running; start it with 'sudo systemctl start allotd'");
}

void AgentLink::require_access() const {
  if (!may_call())
    throw failure("this needs root, or the user who runs allotd; repeat it with sudo");
  if (!is_running()) throw not_running();
}

void AgentLink::stream(std::string_view method, const google::protobuf::Message& request,
                       google::protobuf::Message& reply, std::optional<Duration> timeout,
                       const std::function<bool()>& on_reply) const {
  call_rpc({{socket_path(run_dir_)}, fmt::format("/allot.v1.Agent/{}", method), timeout}, request,
           reply, on_reply);
}

api::NodeStatus AgentLink::published_status() const {
  const auto text = read_if_present(status_file_path(run_dir_));
  if (!text) throw not_running();
  api::NodeStatus status;
  at_place(status_file_path(run_dir_), [&] { from_json(*text, status); });
  if (!is_running())
    mark_not_ready(status, "AgentStopped", "allotd is not running; this is its last report",
                   wall_now());
  return status;
}

api::NodeStatus AgentLink::status() const {
  if (!is_running() || !may_call()) return published_status();
  try {
    return call<api::NodeStatus>("GetStatus", api::Empty{}, kStatusPatience);
  } catch (const Error&) {
    api::NodeStatus last = published_status();
    mark_not_ready(last, "AgentSilent", "allotd does not answer; this is its last report",
                   wall_now());
    return last;
  }
}

Resources resources_of(const Arguments& arguments, const std::string& flag) {
  Resources resources;
  for (const std::string& text : arguments.all(flag)) {
    for (const auto& [name, amount] :
         at_place("--" + flag, [&] { return parse_resources(text); })) {
      resources[name] = amount;
    }
  }
  return resources;
}

}  // namespace allot
