#include "cli/fleet/hub_client.h"

#include <unistd.h>

#include <thread>

#include "api/agent_paths.h"
#include "api/client/certificates.h"
#include "api/json.h"
#include "api/values.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "lib/tls/certificates.h"

namespace allot::cli {
namespace {

constexpr std::size_t kLargestContext = std::size_t{64} << 10;
// How long to wait for a new leader: enough for a dead leader's lease to expire and for etcd to
// hold an election.
constexpr Duration kFailoverTimeout = std::chrono::seconds{40};
constexpr Duration kRetryInterval = std::chrono::milliseconds{250};

std::string context_path(const Arguments& arguments) {
  const char* variable = std::getenv("ALLOT_CONTEXT");
  const auto named = arguments.last("context");
  if (named || (variable != nullptr && *variable != '\0')) return named ? *named : variable;
  std::string usual = fmt::format("{}/admin.conf", api::kDefaultHubDir);
  if (::access(usual.c_str(), R_OK) == 0) return usual;
  throw bad_input("{}; give --context FILE or set ALLOT_CONTEXT",
                  errno == EACCES ? usual + " needs sudo" : "there is no hub on this machine");
}

}  // namespace

std::vector<Flag> with_hub_flags(std::vector<Flag> flags) {
  flags.push_back({"context", "FILE", "the hub's admin.conf, or a tenant's; also ALLOT_CONTEXT"});
  flags.push_back({"hub", "HOST:PORT", "one or more addresses, in place of the context's"});
  return flags;
}

std::string parse_fleet_name(const std::string& text) {
  if (!is_word(text, "-_.")) throw bad_input("{} is not a name", quote(text));
  return text;
}

api::Names names_of(const std::vector<std::string>& names) {
  api::Names request;
  for (const std::string& name : names) request.add_names(parse_fleet_name(name));
  return request;
}

HubClient::HubClient(const Arguments& arguments) {
  const std::string path = context_path(arguments);
  const std::string text = read_file(path, kLargestContext);
  Validity validity;
  try {
    api::from_json(text, context_);
    validity = validity_of(context_.certificate());
    fingerprint(context_.authority());
    signing_request(context_.key());
  } catch (const Error& error) {
    throw bad_input("{}: {}; copy the context again, unchanged", path, error.what());
  }
  std::string addresses;
  for (const std::string& one : context_.hubs()) addresses += one + ",";
  hubs_ = api::parse_hosts(arguments.last("hub").value_or(addresses));
  if (hubs_.empty()) throw bad_input("{} names no hub; give --hub HOST:PORT", path);
  if (wall_now() >= validity.ends_at) {
    throw failure("{} expired at {}; get a new one from the hub", path,
                  format_time(validity.ends_at));
  }
  if (wall_now() < validity.renew_at) return;
  try {
    api::Context dialled = context_;
    dialled.mutable_hubs()->Assign(hubs_.begin(), hubs_.end());
    context_.set_certificate(api::renew_certificate(dialled));
    replace_file(path, api::to_json(context_), Survives::kPowerCut, 0600, Owner::kAsBefore);
  } catch (const Error& error) {
    print_progress(fmt::format("{} expires at {}, and was not renewed: {}", path,
                               format_time(validity.ends_at), error.what()));
  }
}

void HubClient::with_leader(const std::function<void(const Endpoint&)>& attempt) const {
  const TlsIdentity identity{context_.authority(), context_.certificate(), context_.key()};
  try_addresses(hubs_, kFailoverTimeout, [&](const std::string& address) {
    attempt({address, identity});
  });
}

void HubClient::watch(const api::Names& workload,
                      const std::function<bool(const api::WorkloadStatus&)>& on_status) const {
  bool has_replied = false;
  const auto attempt = [&](const Endpoint& hub) {
    RpcClient{hub, std::nullopt}.stream(&HubStub::WatchWorkload, workload, [&](const auto& status) {
      has_replied = true;
      return on_status(status);
    });
  };
  for (Instant give_up_at;; std::this_thread::sleep_for(kRetryInterval)) {
    try {
      return with_leader(attempt);
    } catch (const Unreachable&) {
      // The timeout starts again after any reply, so a watch survives any number of failovers and
      // restarts of the hub.
      if (std::exchange(has_replied, false)) give_up_at = monotonic_now() + kFailoverTimeout;
      if (monotonic_now() >= give_up_at) throw;
    }
  }
}

}  // namespace allot::cli
