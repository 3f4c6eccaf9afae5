#pragma once

#include "cluster/server/reconciler.h"

namespace allot::cluster {

using NodeCall = TypedCall<api::NodeReport, api::HubMessage>;

// The gRPC streams of the connected nodes, one for each. It passes their reports to the registry at
// a limited rate, and sends them their bundles.
class NodeStreams {
 public:
  NodeStreams(EventLoop& loop, Fleet& fleet, Reconciler& reconciler)
      : loop_(loop), fleet_(fleet), reconciler_(reconciler), guard_(loop) {}
  ~NodeStreams();

  // Accepts a stream whose first report has arrived. It replaces the node's earlier stream.
  void connect(const NodeCall& call);
  void send(std::map<std::string, api::Bundle>&& bundles);
  void cancel(const std::string& node);
  // Ends the stream of each deleted node, after telling the node that it was deleted.
  void close_deleted();

 private:
  struct Link {
    NodeCall call;
    std::string key_id;
    std::unique_ptr<Timer> pause{};
  };

  Link* find(const std::string& node, const Call* call);
  void take_report(const std::string& node, const Call* call, bool is_first);
  void listen(const std::string& node, Link& link);
  void notify_deleted(const NodeCall& call);
  // A message with the heartbeat interval, and the time over which nodes spread their
  // reconnections.
  api::HubMessage timing_message() const;

  EventLoop& loop_;
  Fleet& fleet_;
  Reconciler& reconciler_;
  CallbackGuard guard_;
  std::unordered_map<std::string, Link> links_;
  // The rate limiter's state, by node. Each report moves the time forward, a larger one further,
  // and reading pauses while the time is more than a second (kBurst) ahead of the clock. It
  // outlives a stream, so reconnecting does not reset it.
  std::unordered_map<std::string, Instant> busy_until_;
};

}  // namespace allot::cluster
