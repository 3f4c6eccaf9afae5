#pragma once

#include <random>

#include "api/client/hub_stream.h"

namespace allot::agent {

// A node's one stream to the leading hub. It sends reports and heartbeats, and reconnects whenever
// the stream ends.
class HubConnection {
 public:
  // `on_change` runs when `problem` changes. Neither callback may destroy the connection.
  HubConnection(EventLoop& loop, api::HubDialer& dialer, std::vector<std::string> hubs,
                TlsIdentity identity, std::function<void(const api::HubMessage&)> on_message,
                Action on_change);

  const std::vector<std::string>& hubs() const { return hubs_; }
  // The new identity is used from the next time that it dials.
  void set_identity(TlsIdentity identity) { identity_ = std::move(identity); }

  // The first report makes it dial. A changed report is sent promptly, unless only the usage or the
  // idle resources have changed; those wait for the next heartbeat.
  void report(api::NodeReport report);
  // Sends the last report again, with the conditions of `status`.
  void report_conditions(const api::NodeStatus& status);

  // Why it is not connected, or nothing if it is.
  const Outcome& problem() const { return problem_; }

 private:
  void dial();
  void handle_message(const api::HubMessage& message);
  void handle_stream_end(const api::StreamEnd& ending);
  void send_next();
  void set_problem(Outcome problem);
  Duration random_up_to(Duration most);

  const Clock& clock_;
  api::HubDialer& dialer_;
  std::vector<std::string> hubs_;
  TlsIdentity identity_;
  std::function<void(const api::HubMessage&)> on_message_;
  Action on_change_;
  Timer dial_timer_;
  Timer send_timer_;
  std::minstd_rand random_{std::random_device{}()};

  std::unique_ptr<api::HubStream> stream_;
  Outcome problem_;
  std::size_t next_hub_ = 0;
  std::string named_leader_;  // the hub that the last one redirected to
  unsigned failures_ = 0;
  // The hub's messages set these two. After losing the hub, the node waits a random time of up to
  // `redial_jitter_`, so that a whole fleet does not dial at once.
  Duration heartbeat_ = std::chrono::seconds{10};
  Duration redial_jitter_ = std::chrono::seconds{1};

  api::NodeReport report_;
  // The latest report serialized, with and without its usage, to detect changes.
  std::string bytes_;
  std::string bytes_without_usage_;
  bool is_unsent_ = false;
  Instant sent_at_;
};

}  // namespace allot::agent
