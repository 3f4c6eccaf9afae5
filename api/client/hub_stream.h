#pragma once

#include "api/bundle.pb.h"
#include "api/fields.h"
#include "lib/event/event_loop.h"
#include "lib/rpc/endpoint.h"

namespace allot::api {

// A node's call to Hub.Connect. Destroying it ends the call, and no callback runs afterwards.
class HubStream {
 public:
  virtual ~HubStream() = default;
  // Replaces any report that is still waiting to be sent.
  virtual void send(const NodeReport& report) = 0;
  virtual bool is_sending() const = 0;
};

struct StreamEnd {
  Error cause;
  std::string leader{};  // the leader's address, if the hub named one
};

// Opens streams without blocking. Their callbacks run on the event loop. The dialer must outlive
// its streams.
class HubDialer {
 public:
  explicit HubDialer(EventLoop& loop);
  ~HubDialer();

  std::unique_ptr<HubStream> dial(const Endpoint& endpoint,
                                  std::function<void(const HubMessage&)> on_message,
                                  std::function<void(const StreamEnd&)> on_end);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace allot::api
