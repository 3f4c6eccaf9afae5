#include "reporters/kubernetes/reporter.h"

#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>

#include "api/json.h"
#include "lib/errors/error.h"
#include "lib/event/backoff.h"
#include "reporters/kubernetes/node_writer.h"

namespace allot::reporters {
namespace {

using namespace std::chrono_literals;

// How often to check the Node when nothing has changed. kubelet renews its Lease this often. It is
// also how soon a deleted Node or resource is restored.
constexpr Duration kResyncInterval = 10s;
constexpr Backoff kRetry{1s, 20s};
// The rate limit: after a burst of kBurst writes, one write every kWriteSpacing.
constexpr Duration kWriteSpacing = 200ms;
constexpr int kBurst = 10;
// How long shutdown waits for the last status, which says that the agent has stopped, to be
// written.
constexpr Duration kFinalReportTimeout = 2s;

class KubernetesReporter final : public Reporter {
 public:
  KubernetesReporter(KubernetesTarget target, Done outcome)
      : target_(target),
        writer_(std::move(target)),
        on_outcome_(std::move(outcome)),
        thread_([this] { run(); }) {}

  ~KubernetesReporter() override {
    {
      std::unique_lock lock{mutex_};
      if (latest_ && !api::is_true(*latest_, kReady)) {
        changed_.wait_for(lock, kFinalReportTimeout,
                          [&] { return written_ == reported_ || failing_; });
      }
      closing_ = true;
    }
    changed_.notify_all();
    writer_.abort();
    thread_.join();
  }

  bool is_asynchronous() const override { return true; }

  void report(const api::NodeStatus& status) override {
    // Skip a status that changes nothing in the Node. Most changes, such as usage, do not.
    kubernetes::Node node;
    node.mutable_metadata()->set_name(status.name());
    *node.mutable_metadata()->mutable_labels() = status.labels();
    *node.mutable_status() = wanted_status(target_, status);
    if (std::exchange(last_node_bytes_, api::canonical_bytes(node)) == last_node_bytes_) return;
    auto copy = std::make_shared<const api::NodeStatus>(status);
    const std::lock_guard lock{mutex_};
    latest_ = std::move(copy);
    ++reported_;
    changed_.notify_all();
  }

 private:
  void run() {
    std::unique_lock lock{mutex_};
    Instant not_before = monotonic_now();
    Instant paced_to = not_before;
    unsigned failures = 0;
    while (true) {
      changed_.wait_until(lock, not_before, [&] { return closing_; });
      changed_.wait_for(lock, kResyncInterval,
                        [&] { return closing_ || written_ != reported_ || failing_; });
      if (closing_) return;
      if (!latest_) continue;
      const auto status = latest_;
      const std::uint64_t version = reported_;
      lock.unlock();
      const Outcome problem = outcome_of([&] { writer_.write(*status); });
      lock.lock();
      if (closing_) return;
      on_outcome_(problem);
      failing_ = problem.has_value();
      written_ = version;
      changed_.notify_all();

      const Instant now = monotonic_now();
      paced_to = std::max(paced_to, now - kWriteSpacing * kBurst) + kWriteSpacing;
      failures = failing_ ? failures + 1 : 0;
      not_before =
          failing_ ? now + writer_.retry_after() + jittered(kRetry.after(failures)) : paced_to;
    }
  }

  // Randomises a wait, so that the nodes of a fleet do not all retry at the same moment.
  Duration jittered(Duration wait) {
    return Duration{std::uniform_int_distribution{wait.count() / 2, wait.count()}(random_)};
  }

  KubernetesTarget target_;
  NodeWriter writer_;
  Done on_outcome_;
  std::minstd_rand random_{std::random_device{}()};
  std::string last_node_bytes_;

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::shared_ptr<const api::NodeStatus> latest_;
  std::uint64_t reported_ = 0;
  std::uint64_t written_ = 0;
  bool failing_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Reporter> report_to_kubernetes(KubernetesTarget target, Done outcome) {
  read_kubeconfig(target.kubeconfig);
  return std::make_unique<KubernetesReporter>(std::move(target), std::move(outcome));
}

}  // namespace allot::reporters
