#pragma once

#include "api/fields.h"
#include "api/hub.grpc.pb.h"
#include "cli/output.h"
#include "lib/command_line/arguments.h"
#include "lib/rpc/client.h"

namespace allot::cli {

using HubStub = api::Hub::Stub;

// Talks to whichever of a context's hubs is the leader.
class HubClient {
 public:
  // Reads the context file, which holds the credentials and the hubs' addresses. If half of the
  // certificate's life has passed, it renews it and rewrites the file, or warns that it could not.
  explicit HubClient(const Arguments& arguments);

  const api::Context& context() const { return context_; }

  template <typename Request, typename Reply>
  Reply call(UnaryMethod<HubStub, Request, Reply> method, const Request& request) const {
    const DelayedNotice notice{"waiting for the hub"};
    Reply reply;
    with_leader([&](const Endpoint& hub) {
      reply = RpcClient{hub, std::chrono::seconds{120}}.call(method, request);
    });
    return reply;
  }
  // Follows one workload's status, across failovers, until `on_status` returns false.
  void watch(const api::Names& workload,
             const std::function<bool(const api::WorkloadStatus&)>& on_status) const;

 private:
  void with_leader(const std::function<void(const Endpoint&)>& attempt) const;

  api::Context context_;
  std::vector<std::string> hubs_;
};

// A command's own flags, followed by those that find the hub.
std::vector<Flag> with_hub_flags(std::vector<Flag> flags = {});

// Refuses text that cannot be the name of anything in a fleet.
std::string parse_fleet_name(const std::string& text);
api::Names names_of(const std::vector<std::string>& names);

}  // namespace allot::cli
