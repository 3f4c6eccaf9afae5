#pragma once

#include <atomic>

#include "cluster/quota/quota_poller.h"
#include "cluster/server/enrolment.h"
#include "cluster/server/node_streams.h"
#include "cluster/server/options.h"
#include "cluster/server/watchers.h"

namespace allot::cluster {

using ApplyCall = TypedCall<api::ApplyRequest, api::Changes>;

// The parts of a hub that exist only while it leads. They are built from the store's records, and
// all run on the event loop.
class Leader {
 public:
  // `on_failure` is called when a step cannot be planned or stored. It must destroy the Leader, in
  // a later turn of the loop.
  Leader(EventLoop& loop, const HubOptions& options, const Authority& authority,
         const Records& records, Store& store, BackgroundThread& store_thread,
         std::function<void(const Error&)> on_failure);
  ~Leader();

  Fleet fleet;
  Enrolment enrolment;
  Reconciler reconciler;
  NodeStreams streams;
  Watchers watchers;
  const CallHandler serve;

  // Parses the call's files on another thread, then applies them on the loop and answers.
  void apply(const ApplyCall& call);
  // Makes every quota source's next reply apply even if it has not changed.
  void forget_replies();
  std::vector<api::QuotaSourceStatus> source_statuses() const;

 private:
  void tick();
  void apply_documents(const ApplyCall& call, std::vector<Document> documents,
                       ApplyOptions options);
  Action prepare_updates(Decisions decisions);
  void sync_pollers();

  EventLoop& loop_;
  CallbackGuard guard_;
  Timer tick_;
  std::map<std::string, QuotaPoller> pollers_;
  // Makes `reader_` skip its queued files, so that the destructor does not wait for them.
  std::atomic<bool> is_ending_ = false;
  Worker reader_;
};

// Logs each change whose result is not "unchanged", and returns `changes`.
api::Changes log_changes(api::Changes changes);

// Returns the handler of calls to the Hub service.
CallHandler hub_service(Leader& leader);

}  // namespace allot::cluster
