#pragma once

#include "cluster/hub/steps.h"

namespace allot {

// The one stream of each node that is connected.
class NodeStreams {
 public:
  NodeStreams(EventLoop& loop, Fleet& fleet, Steps& steps)
      : loop_(loop), fleet_(fleet), steps_(steps), mailbox_(loop) {}
  ~NodeStreams();

  // A call whose first report has come. It replaces the node's earlier stream.
  void connect(const CallHandle& call);
  void send(std::map<std::string, api::Bundle>&& bundles);
  void drop(const std::string& node);
  // Tells the nodes that have been deleted.
  void dismiss_deleted();

 private:
  struct Link {
    CallHandle call;
    std::string key_id;
    std::unique_ptr<Timer> pause{};
  };

  Link* find(const std::string& node, const Call* call);
  void take_report(const std::string& node, const Call* call, bool is_first);
  void listen(const std::string& node, Link& link);
  void dismiss(const CallHandle& call);
  api::HubMessage terms() const;

  EventLoop& loop_;
  Fleet& fleet_;
  Steps& steps_;
  Mailbox mailbox_;
  std::unordered_map<std::string, Link> links_;
  // By node, across its streams. It runs ahead of the clock while the node sends too much.
  std::unordered_map<std::string, Instant> paid_until_;
};

}  // namespace allot
