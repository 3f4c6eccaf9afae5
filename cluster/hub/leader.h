#pragma once

#include <list>

#include "cluster/hub/enrolment.h"
#include "cluster/hub/node_streams.h"
#include "cluster/hub/options.h"
#include "cluster/hub/quota_poller.h"

namespace allot {

// A hub for as long as it leads. Everything here runs on the event loop.
class Leader {
 public:
  // `on_failure` must destroy it, in a later turn of the loop.
  Leader(EventLoop& loop, const HubOptions& options, const Authority& authority,
         const Records& records, Store& store, Worker& store_thread,
         std::function<void(const Error&)> on_failure);
  ~Leader();

  Fleet fleet;
  Enrolment enrolment;
  Steps steps;
  NodeStreams streams;

  // Reads the files on another thread.
  void apply(const CallHandle& call);
  void watch(const CallHandle& call, const Caller& caller, const std::string& workload);
  // Their next replies count even if they are unchanged.
  void forget_replies();
  std::vector<api::QuotaSourceStatus> source_statuses() const;

 private:
  struct Watcher {
    CallHandle call;
    std::optional<std::string> tenant;
    std::string workload;
    std::string last{};  // the status that it was sent
  };

  void tick();
  void carry_out(const CallHandle& call, std::vector<Document> documents, ApplyOptions options);
  Action prepare_news(Decisions decisions);
  Action prepare_news(Watcher& watcher);
  void follow_sources();

  EventLoop& loop_;
  Mailbox mailbox_;
  Timer tick_;
  std::list<Watcher> watchers_;
  std::map<std::string, QuotaPoller> pollers_;
  Worker reader_;
};

void log_changes(const api::Changes& changes);

// Handles one call to the Hub service.
void serve(Leader& leader, const CallHandle& call);

}  // namespace allot
