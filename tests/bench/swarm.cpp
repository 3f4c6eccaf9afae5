// Many nodes in one process, each with its own key and TLS connection, and a real HubConnection.
// Usage: swarm ADMIN-CONF TOKEN FIRST COUNT [flood]. With "flood" the first one reports without
// pause. Whenever they change it prints how many are connected, have settings, and their replicas.

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <future>
#include <list>

#include "agent/hub_client/hub_connection.h"
#include "api/hub.grpc.pb.h"
#include "api/hub.pb.h"
#include "api/json.h"
#include "lib/command_line/program.h"
#include "lib/files/files.h"
#include "lib/rpc/client.h"
#include "lib/tls/certificates.h"
#include "tests/harness/simulated_node.h"

namespace allot::agent {
namespace {

using namespace std::chrono_literals;

constexpr int kJoiningAtOnce = 16;

class SwarmNode {
 public:
  SwarmNode(EventLoop& loop, api::HubDialer& dialer, const std::string& hub, TlsIdentity identity)
      : connection_(
            loop, dialer, {hub}, std::move(identity),
            [this](const api::HubMessage& message) {
              if (message.has_bundle()) node_.receive(message.bundle());
              report();
            },
            [] {}) {}

  // Like a real agent, it reports a different usage at every heartbeat.
  void report() {
    node_.reconcile(monotonic_now());
    api::NodeReport full_report = node_.report();
    api::NodeStatus& status = *full_report.mutable_status();
    *status.mutable_capacity() = status.allocatable();
    (*status.mutable_usage())[kMemory] = fmt::format("{}Mi", ++reports_);
    for (const char* type : {"Ready", "Enforced", "SettingsValid", "HubConnected"}) {
      api::Condition& condition = *status.add_conditions();
      condition.set_type(type);
      condition.set_status("True");
      condition.set_last_transition_time("2026-01-01T00:00:00Z");
    }
    connection_.report(std::move(full_report));
  }

  bool is_connected() const { return !connection_.problem(); }
  const SimulatedNode& node() const { return node_; }

 private:
  SimulatedNode node_{64_cpus};
  int reports_ = 0;
  HubConnection connection_;
};

std::vector<TlsIdentity> join_all(const api::Context& hub, const std::string& token, int number,
                                  int count) {
  std::vector<TlsIdentity> identities(count, {hub.authority()});
  const auto join_from = [&](int first) {
    for (int next = first; next < count; next += kJoiningAtOnce) {
      api::JoinRequest request;
      request.set_token(token);
      request.set_name(fmt::format("n{:05}", number + next));
      (*request.mutable_labels())["cluster"] = fmt::format("c{}", next % 20);
      request.set_signing_request(signing_request(identities[next].key = new_key()));
      identities[next].certificate = RpcClient{{hub.hubs(0), {{hub.authority()}}}, 60s}
                                         .call(&api::Hub::Stub::Join, request)
                                         .text();
    }
  };
  std::list<std::future<void>> threads;
  for (int first = 0; first < kJoiningAtOnce; ++first) {
    threads.push_back(std::async(std::launch::async, join_from, first));
  }
  for (auto& thread : threads) thread.get();
  return identities;
}

std::string summarize(const std::list<SwarmNode>& nodes) {
  int connected = 0;
  int configured = 0;
  std::int64_t replicas = 0;
  for (const SwarmNode& one : nodes) {
    connected += one.is_connected() ? 1 : 0;
    configured += one.node().cpu() < 64_cpus ? 1 : 0;
    for (const auto& entry : one.node().report().replicas()) replicas += entry.accepted();
  }
  return fmt::format(R"({{"connected": {}, "configured": {}, "replicas": {}}})", connected,
                     configured, replicas);
}

int run(const std::vector<std::string>& words) {
  block_signals({SIGPIPE});
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  api::Context hub;
  api::from_json(read_file(words.at(0)), hub);
  std::vector<TlsIdentity> identities =
      join_all(hub, words.at(1), std::stoi(words.at(2)), std::stoi(words.at(3)));

  EventLoop loop;
  api::HubDialer dialer{loop};
  std::unique_ptr<api::HubStream> flood;
  api::NodeReport noise;
  if (words.size() > 4) {
    flood = dialer.dial(
        {hub.hubs(0), identities[0]}, [](const auto&) {}, [](const auto&) {});
    identities.erase(identities.begin());
    noise.set_settings_refusal(std::string(100'000, 'x'));
  }
  std::list<SwarmNode> nodes;
  for (const TlsIdentity& identity : identities)
    nodes.emplace_back(loop, dialer, hub.hubs(0), identity);

  // Each node reports once in ten seconds, in turn, so they do not all dial at once either.
  auto turn = nodes.begin();
  std::string shown;
  for (std::size_t round = 0;; ++round) {
    for (std::size_t share = (nodes.size() + round % 200) / 200; share > 0; --share) {
      turn->report();
      if (++turn == nodes.end()) turn = nodes.begin();
    }
    loop.run_until(
        [&] {
          if (!flood || flood->is_sending()) return false;
          (*noise.mutable_status()->mutable_allocatable())[kCpu] = std::to_string(round % 9 + 1);
          flood->send(noise);
          return false;
        },
        50ms);
    if (std::string now = summarize(nodes); now != shown) {
      fmt::print("{}\n", shown = std::move(now));
      if (std::fflush(stdout) != 0) return 0;
    }
  }
}

}  // namespace
}  // namespace allot::agent

int main(int count, char** words) {
  return allot::run_program("swarm", count, words, allot::agent::run);
}
