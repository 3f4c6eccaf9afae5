#include "reporters/prometheus.h"

#include <unistd.h>

#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/http/server.h"
#include "lib/threads/worker.h"
#include "reporters/metrics/metrics.h"
#include "resources/signal.h"

namespace allot::reporters {
namespace {

std::string metrics_of(const api::NodeStatus& status) {
  Metrics out;
  const auto amounts = [&](const char* name, const char* help, const api::Quantities& quantities) {
    out.begin(name, help);
    out.add_amounts(api::from_quantities(quantities));
  };
  amounts("allot_capacity", "What the node has, in cores, bytes or a count.", status.capacity());
  amounts("allot_allocatable", "What workloads may use.", status.allocatable());
  amounts("allot_requested", "What workloads have requested.", status.requested());
  amounts("allot_usage", "What workloads use, caches aside.", status.usage());
  amounts("allot_idle", "What the machine has left unused lately, less a margin.", status.idle());
  out.begin("allot_reserved", "What lies between capacity and allocatable, by reason.");
  for (const auto& [resource, share] : api::sorted(status.shares())) {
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
  const std::set by_choice{reasons::kReportOnly, reasons::kNoSystemd, reasons::kNotRoot,
                           reasons::kKubeletRunning};
  out.add({}, static_cast<double>(by_choice.count(api::reason_of(status, kEnforced))));
  out.begin("allot_evictions_total", "Workloads evicted, by signal.",
            prometheus::MetricType::Counter);
  // A counter that first appears at 1 shows no increase, so the usual ones start at 0.
  auto evictions = api::sorted(status.evictions());
  for (const std::string& signal : usual_signals()) evictions.try_emplace(signal, 0);
  for (const auto& [signal, count] : evictions) out.add({{"signal", signal}}, count);
  out.begin("allot_enforcement_drift_total", "Times that something else loosened a limit.",
            prometheus::MetricType::Counter);
  out.add({}, status.repairs());
  out.add_dropped_log_lines("allot_log_lines_dropped_total");
  return out.text();
}

class MetricsServer final : public Reporter {
 public:
  explicit MetricsServer(const std::string& address)
      : server_(address, [this](std::string_view path, std::string_view /*host*/) {
          if (path != "/metrics") return HttpResponse{.status = 404};
          const std::lock_guard lock{mutex_};
          return HttpResponse{200, kPrometheusTextType, latest_};
        }) {}

  void report(const api::NodeStatus& status) override {
    std::string text = metrics_of(status);
    const std::lock_guard lock{mutex_};
    latest_ = std::move(text);
  }

 private:
  std::mutex mutex_;  // guards latest_
  std::string latest_;
  HttpServer server_;
};

class MetricsFile final : public Reporter {
 public:
  MetricsFile(std::string path, Done on_written)
      : path_(std::move(path)), on_outcome_(std::move(on_written)) {}

  bool is_asynchronous() const override { return true; }
  void report(const api::NodeStatus& status) override {
    const auto write = [this, text = metrics_of(status)] {
      replace_file(path_, text, Survives::kCrash);
    };
    writer_.submit([this, write] { on_outcome_(outcome_of(write)); }, "write");
  }
  // Removes the file. Otherwise node_exporter would export it for ever, and its metrics would clash
  // with those in a new file.
  void on_disabled() override {
    writer_.submit([this] { ::unlink(path_.c_str()); }, "write");
  }

 private:
  std::string path_;
  Done on_outcome_;
  Worker writer_;
};

}  // namespace

std::unique_ptr<Reporter> serve_metrics(const std::string& address) {
  return std::make_unique<MetricsServer>(address);
}

std::unique_ptr<Reporter> write_metrics(const std::string& path, Done on_written) {
  if (!path_exists(parent_of(path))) {
    throw bad_input("metricsTextfile: there is no folder {}; make it first",
                    quote(parent_of(path)));
  }
  return std::make_unique<MetricsFile>(path, std::move(on_written));
}

}  // namespace allot::reporters
