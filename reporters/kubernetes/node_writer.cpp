#include "reporters/kubernetes/node_writer.h"

#include "api/json.h"
#include "lib/errors/error.h"

namespace allot::reporters {
namespace {

constexpr const char* kNodes = "/api/v1/nodes";
constexpr const char* kLeases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
constexpr Duration kMinRenewInterval = std::chrono::seconds{5};
constexpr std::size_t kMaxErrorLength = 300;

}  // namespace

void NodeWriter::write(const api::NodeStatus& status) {
  retry_after_ = {};
  access_ = read_kubeconfig(target_.kubeconfig);
  const kubernetes::Node live = find_node(status.name());
  const std::string path = fmt::format("{}/{}", kNodes, status.name());

  kubernetes::Node patch = patch_for(live);
  *patch.mutable_status() = wanted_status(target_, status);
  apply(path + "/status", patch, is_up_to_date(live.status(), patch.status()));
  if (!target_.owns_node) return;

  const Instant now = monotonic_now();
  if (lease_uid_ != live.metadata().uid() || now - lease_renewed_ >= kMinRenewInterval) {
    apply(fmt::format("{}/{}", kLeases, status.name()), renewed_lease(live, wall_now()), false);
    lease_uid_ = live.metadata().uid();
    lease_renewed_ = now;
  }
  patch.clear_status();
  *patch.mutable_metadata()->mutable_labels() = status.labels();
  apply(path, patch,
        std::ranges::includes(api::sorted(live.metadata().labels()), api::sorted(status.labels())));
}

kubernetes::Node NodeWriter::find_node(const std::string& name) {
  HttpReply reply = send("GET", fmt::format("{}/{}", kNodes, name), "");
  if (reply.status == 404 && target_.owns_node) {
    // Unlike an apply, this fails if someone else has made the Node meanwhile.
    reply = send("POST", kNodes, api::to_sparse_json(new_node(target_, name)));
    require_success(reply, "create the Node");
  } else if (reply.status == 404) {
    throw failure("there is no Node {}; give kubelet's name as nodeName, or use --kube-own-node",
                  name);
  }
  require_success(reply, "read the Node");
  kubernetes::Node node;
  api::from_json(reply.body, node);
  if (node.metadata().uid().empty()) throw failure("the server's answer is not a Node");
  if (target_.owns_node && !is_created_by_agent(target_, node)) {
    throw failure(
        "the Node {} was not created by this agent, or now has a kubelet; choose another "
        "nodeName, or delete it",
        name);
  }
  return node;
}

// Does a server-side apply, unless the same body was applied last and the server still has it. The
// server removes any field that allot applied before and now leaves out.
void NodeWriter::apply(const std::string& path, const google::protobuf::Message& object,
                       bool is_on_server) {
  std::string body = api::to_sparse_json(object);
  if (is_on_server && applied_[path] == body) return;
  require_success(send("PATCH", path + "?fieldManager=allot&force=true", body), "write " + path);
  applied_[path] = std::move(body);
}

HttpReply NodeWriter::send(const char* method, const std::string& path, const std::string& body) {
  const bool patches = std::string_view(method) == "PATCH";
  HttpRequest request{
      method,
      access_.server + path,
      {"Accept: application/json", "User-Agent: allotd",
       patches ? "Content-Type: application/apply-patch+yaml" : "Content-Type: application/json"},
      body,
      access_.tls};
  if (!access_.token.empty()) request.headers.push_back("Authorization: Bearer " + access_.token);
  return at_place("cannot reach the API server", [&] { return client_.send(request); });
}

void NodeWriter::require_success(const HttpReply& reply, std::string_view action) {
  if (reply.status / 100 == 2) return;
  retry_after_ = reply.retry_after;
  kubernetes::Refusal refusal;
  // The body may be a proxy's HTML page. Then only the status is reported.
  if (outcome_of([&] { api::from_json(reply.body, refusal); })) refusal.Clear();
  const bool contains_token =
      !access_.token.empty() && refusal.message().find(access_.token) != std::string::npos;
  const std::string_view words = contains_token ? std::string_view{} : refusal.message();
  throw failure("cannot {}: status {} {:?}", action, reply.status,
                words.substr(0, kMaxErrorLength));
}

}  // namespace allot::reporters
