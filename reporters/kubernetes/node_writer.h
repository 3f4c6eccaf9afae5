#pragma once

#include "reporters/kubernetes/kubeconfig.h"
#include "reporters/kubernetes/objects.h"

namespace allot::reporters {

// Makes the API requests that bring one Node and its Lease up to date. Its calls block.
class NodeWriter {
 public:
  explicit NodeWriter(KubernetesTarget target) : target_(std::move(target)) {}

  // Updates the Node's status and, if the agent owns the Node, its labels and Lease. A patch that
  // was already applied and is still in effect is skipped. No error shows a credential.
  void write(const api::NodeStatus& status);
  // The Retry-After of the last failed write, or zero.
  Duration retry_after() const { return retry_after_; }
  // Ends the request in progress, and fails all later ones. Any thread may call it.
  void abort() { client_.abort(); }

 private:
  kubernetes::Node find_node(const std::string& name);
  void apply(const std::string& path, const google::protobuf::Message& object, bool is_on_server);
  HttpReply send(const char* method, const std::string& path, const std::string& body);
  void require_success(const HttpReply& reply, std::string_view action);

  KubernetesTarget target_;
  ClusterAccess access_;
  HttpClient client_;
  std::map<std::string, std::string> applied_;  // the last body, by path
  std::string lease_uid_;
  Instant lease_renewed_;
  Duration retry_after_{};
};

}  // namespace allot::reporters
