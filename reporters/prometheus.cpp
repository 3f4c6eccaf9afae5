#include "reporters/prometheus.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "api/fields.h"
#include "errors/error.h"
#include "files/files.h"
#include "metrics/metrics.h"
#include "resources/signal.h"
#include "threads/worker.h"

namespace allot {
namespace {

MetricFamilies metrics_of(const api::NodeStatus& status) {
  Metrics out;
  const auto amounts = [&](const char* name, const char* help, const Quantities& quantities) {
    out.begin(name, help);
    out.add_amounts(from_quantities(quantities));
  };
  amounts("allot_capacity", "What the node has, in cores, bytes or a count.", status.capacity());
  amounts("allot_allocatable", "What workloads may use.", status.allocatable());
  amounts("allot_requested", "What workloads have requested.", status.requested());
  amounts("allot_usage", "What workloads use, caches aside.", status.usage());
  amounts("allot_idle", "What the machine has left unused lately, less a margin.", status.idle());
  out.begin("allot_reserved", "What lies between capacity and allocatable, by reason.");
  for (const auto& [resource, share] : sorted(status.shares())) {
    for (const api::Deduction& deduction : share.deductions()) {
      out.add_amount(resource, parse_amount(resource, deduction.amount()),
                     {{"reason", deduction.name()}});
    }
    out.add_amount(resource, parse_amount(resource, share.threshold().value()),
                   {{"reason", "eviction-threshold"}});
  }
  out.begin("allot_condition", "1 if the condition holds, otherwise 0.");
  for (const api::Condition& condition : status.conditions()) {
    out.add({{"condition", condition.type()}}, condition.status() == "True" ? 1 : 0);
  }
  out.begin("allot_report_only", "1 if this agent is not meant to enforce, otherwise 0.");
  const std::set<std::string> meant{"ReportOnly", "NoSystemd", "NotRoot", "KubeletRunning"};
  out.add({}, static_cast<double>(meant.count(find_condition(status, "Enforced")->reason())));
  out.begin("allot_evictions_total", "Workloads evicted, by signal.",
            prometheus::MetricType::Counter);
  // A counter that first appears at 1 shows no increase, so the usual ones start at 0.
  auto evictions = sorted(status.evictions());
  for (const std::string& signal : usual_signals()) evictions.try_emplace(signal, 0);
  for (const auto& [signal, count] : evictions) out.add({{"signal", signal}}, count);
  out.begin("allot_enforcement_drift_total", "Times that something else loosened a limit.",
            prometheus::MetricType::Counter);
  out.add({}, status.repairs());
  return out.take();
}

class Latest final : public prometheus::Collectable {
 public:
  void set(MetricFamilies families) {
    const std::lock_guard lock{mutex_};
    families_ = std::move(families);
  }
  MetricFamilies Collect() const override {
    const std::lock_guard lock{mutex_};
    return families_;
  }

 private:
  mutable std::mutex mutex_;
  MetricFamilies families_;
};

class MetricsServer final : public Reporter {
 public:
  explicit MetricsServer(const std::string& address)
      : server_(std::vector<std::string>{"listening_ports", address, "num_threads", "4",
                                         "request_timeout_ms", "3000"}) {
    server_.RegisterCollectable(latest_);
  }
  void report(const api::NodeStatus& status) override { latest_->set(metrics_of(status)); }

 private:
  std::shared_ptr<Latest> latest_ = std::make_shared<Latest>();
  prometheus::Exposer server_;
};

class MetricsFile final : public Reporter {
 public:
  MetricsFile(std::string path, ReportOutcome outcome)
      : path_(std::move(path)), outcome_(std::move(outcome)) {}

  bool answers_later() const override { return true; }
  void report(const api::NodeStatus& status) override {
    writer_.submit([this, families = metrics_of(status)] { write(families); }, "write");
  }
  // Left behind, the file would be scraped for ever, and clash with its successor.
  void retire() override {
    writer_.submit([this] { ::unlink(path_.c_str()); }, "write");
  }

 private:
  void write(const MetricFamilies& families) const {
    try {
      replace_file(path_, prometheus::TextSerializer{}.Serialize(families), Survives::kCrash);
      outcome_(std::nullopt);
    } catch (const Error& error) {
      outcome_(error.what());
    }
  }

  std::string path_;
  ReportOutcome outcome_;
  Worker writer_;
};

}  // namespace

std::unique_ptr<Reporter> serve_metrics(const std::string& address) {
  try {
    return std::make_unique<MetricsServer>(address);
  } catch (const std::exception&) {
    throw bad_input("cannot listen on {}; choose a free port on one of this machine's addresses",
                    address);
  }
}

std::unique_ptr<Reporter> write_metrics(const std::string& path, ReportOutcome outcome) {
  if (!path_exists(parent_of(path))) {
    throw bad_input("metricsTextfile: there is no folder {}; make it first",
                    quote(parent_of(path)));
  }
  return std::make_unique<MetricsFile>(path, std::move(outcome));
}

}  // namespace allot
