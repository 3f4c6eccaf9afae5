#pragma once

#include "agent/config/settings.h"
#include "api/fields.h"
#include "api/state.pb.h"
#include "lib/event/event_loop.h"
#include "lib/tls/certificates.h"

namespace allot::agent {

enum class Departure { kLeft, kDeleted };

// The node's credentials for a hub: it joins, renews them in time, and keeps them on disk.
class Membership {
 public:
  Membership(EventLoop& loop, const std::string& state_dir, BackgroundThread& disk,
             Action on_change);

  // Joins if the settings name a hub and a token that has not been used here.
  void configure(const Settings& settings, const std::string& node_name);
  // If it fails, an earlier membership stays.
  void join(std::vector<std::string> hubs, const std::string& token, const Done& done);
  void leave(Departure departure, Done done);

  bool is_member() const { return !stored_.context().certificate().empty(); }
  // With the settings' hubs, if they name any.
  api::Context context() const;
  // Why there are no valid credentials, where some are wanted.
  std::optional<std::string> problem() const;

 private:
  void review();
  void join_by_file();
  void ask(api::Context context, const std::string& token, Duration patience, const Done& done);
  void renew();
  void save(Done then);
  void adopt(const api::Context& context, const Done& done);
  void note_failure(const Error& error, const Done& done);
  // Runs `work` on a thread, and then `take` here with its result. `done` hears only of a failure.
  template <typename Work, typename Take>
  void in_background(Work work, Take take, const Done& done);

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
  BackgroundThread caller_;
};

}  // namespace allot::agent
