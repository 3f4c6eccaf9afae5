#pragma once

#include <list>

#include "agent/enforcement/enforcer.h"
#include "api/fields.h"
#include "reporters/reporter.h"
#include "rpc/server.h"
#include "settings/sources.h"

namespace allot {

// Hands each new NodeStatus to the reporters that the settings ask for, and to watching calls.
class Upstreams {
 public:
  // `on_change` runs when a reporter has begun or ceased to fail.
  Upstreams(EventLoop& loop, Places places, Action on_change);

  // Starts and stops reporters. If one cannot start, it throws and changes nothing.
  void configure(const Settings& settings);
  // The same, but a reporter that cannot start only shows as a problem, until a later call.
  void configure_leniently(const Settings& settings);

  // Does nothing if the status is the same as the last.
  void publish(api::NodeStatus status);
  const api::NodeStatus& status() const { return status_; }
  void watch(const CallHandle& call);

  // By the type of the reporter's condition.
  std::map<std::string, std::optional<Shortfall>> problems() const;

 private:
  struct Running {
    std::string identity;  // the settings that it was made from
    std::unique_ptr<Reporter> reporter;
    std::optional<Shortfall> problem;
  };

  void configure(const Settings& settings, bool lenient);
  void note(const std::string& type, const std::optional<std::string>& problem);
  void report_to(const std::string& type);

  Places places_;
  Action on_change_;
  Mailbox mailbox_;
  api::NodeStatus status_;
  std::string bytes_;
  std::list<CallHandle> watchers_;
  bool is_owed_ = false;  // to a reporter that has just started
  std::map<std::string, Running> running_;
  Worker retiring_;
};

}  // namespace allot
