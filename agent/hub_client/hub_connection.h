#pragma once

#include <random>

#include "api/client/hub_stream.h"

namespace allot::agent {

// A node's one stream to whichever hub leads. It dials again for as long as it lives.
class HubConnection {
 public:
  // `on_change` runs when the problem does. Neither callback may destroy the link.
  HubConnection(EventLoop& loop, api::HubDialer& dialer, std::vector<std::string> hubs,
                TlsIdentity identity, std::function<void(const api::HubMessage&)> on_message,
                Action on_change);

  const std::vector<std::string>& hubs() const { return hubs_; }
  // For the next time that it dials.
  void set_identity(TlsIdentity identity) { identity_ = std::move(identity); }

  // It dials after the first. A change in usage alone waits for the next heartbeat.
  void report(api::NodeReport report);
  // The last report again, with these conditions.
  void report_conditions(const api::NodeStatus& status);

  // Nothing while it is connected.
  const Outcome& problem() const { return problem_; }

 private:
  void dial();
  void hear(const api::HubMessage& message);
  void end(const api::StreamEnd& ending);
  void speak();
  void set_problem(Outcome problem);
  Duration random_up_to(Duration most);

  const Clock& clock_;
  api::HubDialer& dialer_;
  std::vector<std::string> hubs_;
  TlsIdentity identity_;
  std::function<void(const api::HubMessage&)> on_message_;
  Action on_change_;
  Timer redial_;
  Timer speak_;
  std::minstd_rand dice_{std::random_device{}()};

  std::unique_ptr<api::HubStream> stream_;
  Outcome problem_;
  std::size_t next_hub_ = 0;
  std::string named_leader_;
  unsigned failures_ = 0;
  Duration heartbeat_ = std::chrono::seconds{10};
  Duration spread_ = std::chrono::seconds{1};

  api::NodeReport report_;
  std::string whole_;
  std::string gist_;
  bool is_unsent_ = false;
  Instant spoke_at_;
};

}  // namespace allot::agent
