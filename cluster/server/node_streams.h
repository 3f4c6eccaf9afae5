#pragma once

#include "cluster/server/steps.h"

namespace allot::cluster {

using NodeCall = TypedCall<api::NodeReport, api::HubMessage>;

// The one stream of each node that is connected.
class NodeStreams {
 public:
  NodeStreams(EventLoop& loop, Fleet& fleet, Steps& steps)
      : loop_(loop), fleet_(fleet), steps_(steps), guard_(loop) {}
  ~NodeStreams();

  // A call whose first report has come. It replaces the node's earlier stream.
  void connect(const NodeCall& call);
  void send(std::map<std::string, api::Bundle>&& bundles);
  void drop(const std::string& node);
  // Tells the nodes that have been deleted.
  void dismiss_deleted();

 private:
  struct Link {
    NodeCall call;
    std::string key_id;
    std::unique_ptr<Timer> pause{};
  };

  Link* find(const std::string& node, const Call* call);
  void take_report(const std::string& node, const Call* call, bool is_first);
  void listen(const std::string& node, Link& link);
  void dismiss(const NodeCall& call);
  api::HubMessage terms() const;

  EventLoop& loop_;
  Fleet& fleet_;
  Steps& steps_;
  CallbackGuard guard_;
  std::unordered_map<std::string, Link> links_;
  // By node, across its streams. It runs ahead of the clock while the node sends too much.
  std::unordered_map<std::string, Instant> paid_until_;
};

}  // namespace allot::cluster
