#pragma once

#include "reporters/kubernetes/kubeconfig.h"
#include "reporters/kubernetes/objects.h"

namespace allot::reporters {

// The requests that bring one Node in step. They block.
class NodeWriter {
 public:
  explicit NodeWriter(KubernetesTarget target) : target_(std::move(target)) {}

  // Writes only what differs. Throws, with a message that holds no credential.
  void write(const api::NodeStatus& status);
  // What the last refusal asked for.
  Duration retry_after() const { return retry_after_; }
  // From any thread.
  void abort() { client_.abort(); }

 private:
  kubernetes::Node find_node(const std::string& name);
  void apply(const std::string& path, const google::protobuf::Message& object, bool is_shown);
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
