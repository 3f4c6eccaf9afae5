#pragma once

#include <random>

#include "api/bundle.pb.h"
#include "rpc/dialer.h"
#include "systemd/event_loop.h"

namespace allot {

// A node's one stream to whichever hub leads. It dials again for as long as it lives.
class HubLink {
 public:
  // `on_change` runs when the problem does. Neither callback may destroy the link.
  HubLink(EventLoop& loop, Dialer& dialer, std::vector<std::string> hubs, TlsIdentity identity,
          std::function<void(const v1::HubMessage&)> on_message, Action on_change);

  const std::vector<std::string>& hubs() const { return hubs_; }
  // For the next time that it dials.
  void set_identity(TlsIdentity identity) { identity_ = std::move(identity); }

  // It dials after the first. A change in usage alone waits for the next heartbeat.
  void report(v1::NodeReport report);
  // The last report again, with these conditions.
  void report_conditions(const v1::NodeStatus& status);

  // Nothing while it is connected.
  const std::optional<Error>& problem() const { return problem_; }

 private:
  void dial();
  void hear(const std::string& bytes);
  void end(const StreamEnd& ending);
  void speak();
  void set_problem(std::optional<Error> problem);
  Duration random_up_to(Duration most);

  Dialer& dialer_;
  std::vector<std::string> hubs_;
  TlsIdentity identity_;
  std::function<void(const v1::HubMessage&)> on_message_;
  Action on_change_;
  Timer redial_;
  Timer speak_;
  std::minstd_rand dice_{std::random_device{}()};

  std::unique_ptr<Stream> stream_;
  std::optional<Error> problem_;
  std::size_t next_hub_ = 0;
  std::string named_leader_;
  unsigned failures_ = 0;
  Duration heartbeat_ = std::chrono::seconds{10};
  Duration spread_ = std::chrono::seconds{1};

  v1::NodeReport report_;
  std::string whole_;
  std::string gist_;
  bool is_unsent_ = false;
  Instant spoke_at_;
};

}  // namespace allot
