#pragma once

#include <atomic>

#include "cluster/quota/quota_poller.h"
#include "cluster/server/enrolment.h"
#include "cluster/server/node_streams.h"
#include "cluster/server/options.h"
#include "cluster/server/watchers.h"

namespace allot::cluster {

using ApplyCall = TypedCall<api::ApplyRequest, api::Changes>;

// A hub for as long as it leads. Everything here runs on the event loop.
class Leader {
 public:
  // `on_failure` must destroy it, in a later turn of the loop.
  Leader(EventLoop& loop, const HubOptions& options, const Authority& authority,
         const Records& records, Store& store, BackgroundThread& store_thread,
         std::function<void(const Error&)> on_failure);
  ~Leader();

  Fleet fleet;
  Enrolment enrolment;
  Steps steps;
  NodeStreams streams;
  Watchers watchers;
  const CallHandler serve;

  // Reads the files on another thread.
  void apply(const ApplyCall& call);
  // Their next replies count even if they are unchanged.
  void forget_replies();
  std::vector<api::QuotaSourceStatus> source_statuses() const;

 private:
  void tick();
  void carry_out(const ApplyCall& call, std::vector<Document> documents, ApplyOptions options);
  Action prepare_news(Decisions decisions);
  void follow_sources();

  EventLoop& loop_;
  CallbackGuard guard_;
  Timer tick_;
  std::map<std::string, QuotaPoller> pollers_;
  std::atomic<bool> is_ending_ = false;  // so that the reader is not waited for
  Worker reader_;
};

// Logs each change, and returns them.
api::Changes log_changes(api::Changes changes);

// Returns the handler of calls to the Hub service.
CallHandler hub_service(Leader& leader);

}  // namespace allot::cluster
