#pragma once

#include "api/hub.pb.h"
#include "rpc/client.h"
#include "settings/command_line.h"

namespace allot {

// The way to the leading hub of one context.
class HubClient {
 public:
  // Renews the context's certificate if it is half spent and the file can be rewritten.
  explicit HubClient(const Arguments& arguments);

  const v1::Context& context() const { return context_; }

  // As call_rpc, with a method such as "Apply".
  void stream(std::string_view method, const google::protobuf::Message& request,
              google::protobuf::Message& reply, std::optional<Duration> timeout,
              const std::function<bool()>& on_reply) const;

  template <typename Reply>
  Reply call(std::string_view method, const google::protobuf::Message& request) const {
    Reply reply;
    call(method, request, reply);
    return reply;
  }
  void call(std::string_view method, const google::protobuf::Message& request,
            google::protobuf::Message& reply) const;

 private:
  v1::Context context_;
  std::vector<std::string> hubs_;
};

// A command's own flags, then those that find the hub.
std::vector<Flag> with_hub_flags(std::vector<Flag> flags = {});

// Refuses what could be the name of nothing.
std::string parse_fleet_name(const std::string& text);
v1::Names names_of(const std::vector<std::string>& names);

}  // namespace allot
