#pragma once

#include <atomic>

#include "cluster/hub/enrolment.h"
#include "cluster/hub/node_streams.h"
#include "cluster/hub/options.h"
#include "cluster/hub/quota_poller.h"
#include "cluster/hub/watchers.h"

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
  Watchers watchers;

  // Reads the files on another thread.
  void apply(const CallHandle& call);
  // Their next replies count even if they are unchanged.
  void forget_replies();
  std::vector<api::QuotaSourceStatus> source_statuses() const;

 private:
  void tick();
  void carry_out(const CallHandle& call, std::vector<Document> documents, ApplyOptions options);
  Action prepare_news(Decisions decisions);
  void follow_sources();

  EventLoop& loop_;
  Mailbox mailbox_;
  Timer tick_;
  std::map<std::string, QuotaPoller> pollers_;
  std::atomic<bool> is_ending_ = false;  // so that the reader is not waited for
  Worker reader_;
};

void log_changes(const api::Changes& changes);

// Handles one call to the Hub service.
void serve(Leader& leader, const CallHandle& call);

}  // namespace allot
