#pragma once

#include "agent/config/settings.h"
#include "api/fields.h"
#include "api/state.pb.h"
#include "lib/event/event_loop.h"
#include "lib/tls/certificates.h"

namespace allot::agent {

enum class Departure { kLeft, kDeleted };

// The node's credentials for a hub. This class obtains a certificate with a join token, renews it
// before it expires, and stores it in membership.json.
class Membership {
 public:
  Membership(EventLoop& loop, const std::string& state_dir, BackgroundThread& disk,
             Action on_change);

  // Joins in the background if the node has no valid certificate and the settings name a token
  // file. A node that has left or was deleted does not use the same token again.
  void configure(const Settings& settings, const std::string& node_name);
  // Carries out `allot join`. If it fails, the earlier membership stays.
  void join(std::vector<std::string> hubs, const std::string& token, const Done& done);
  void leave(Departure departure, Done done);

  bool is_member() const { return !stored_.context().certificate().empty(); }
  // The stored credentials. If the settings name hubs, those replace the stored addresses.
  api::Context context() const;
  // Why the node has no valid certificate. Nothing if it has one, or is not meant to join a hub.
  std::optional<std::string> problem() const;

 private:
  void join_or_renew_if_due();
  void join_with_token_file();
  void send_join_request(api::Context context, const std::string& token, Duration retry_for,
                         const Done& done);
  void renew();
  void save(Done then);
  void store_credentials(const api::Context& context, const Done& done);
  void record_failure(const Error& error, const Done& done);
  // Runs `work` on a thread, and then `on_result` on the event loop with its result. If `work`
  // throws, the failure is recorded and passed to `done` instead.
  template <typename Work, typename OnResult>
  void in_background(Work work, OnResult on_result, const Done& done);

  const Clock& clock_;
  std::string path_;
  BackgroundThread& disk_;
  Action on_change_;

  Timer timer_;
  api::StoredMembership stored_;
  std::optional<Validity> validity_;
  std::vector<std::string> hubs_;
  std::string token_file_;
  std::string name_;
  api::Labels labels_;
  std::string failure_;
  unsigned failures_ = 0;
  bool is_busy_ = false;
  BackgroundThread thread_;
};

}  // namespace allot::agent
