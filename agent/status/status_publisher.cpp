#include "agent/status/status_publisher.h"

#include <sys/utsname.h>

#include "api/json.h"
#include "lib/log/log.h"
#include "reporters/kubernetes/reporter.h"
#include "reporters/prometheus.h"
#include "reporters/status_file.h"

namespace allot::agent {
namespace {

constexpr std::size_t kMostWatchers = 256;

// One kind of reporter. To add one, write it and add a row to the table below.
struct ReporterKind {
  ConditionType condition;
  // The settings that the reporter depends on, as text. The reporter is made again when the text
  // changes, and is off while it is empty.
  std::string (*config)(const Settings&);
  std::unique_ptr<reporters::Reporter> (*make)(const Settings&, const api::AgentPaths&,
                                               const Done&);
};

std::unique_ptr<reporters::Reporter> make_kubernetes(const Settings& settings,
                                                     const api::AgentPaths& paths,
                                                     const Done& outcome) {
  utsname host{};
  ::uname(&host);
  const KubernetesSettings& wanted = settings.kubernetes;
  return reporters::report_to_kubernetes({wanted.kubeconfig, wanted.owns_node, wanted.prefix,
                                          fmt::format("{}:{}", host.nodename, paths.state_dir)},
                                         outcome);
}

constexpr auto kReporterKinds = std::to_array<ReporterKind>({
    {kStatusFileWritten, [](const Settings&) { return std::string{"on"}; },
     [](const Settings&, const api::AgentPaths& paths,
        const Done&) -> std::unique_ptr<reporters::Reporter> {
       return std::make_unique<reporters::StatusFile>(paths.run_dir);
     }},
    {kMetricsServed, [](const Settings& settings) { return settings.metrics_address.value; },
     [](const Settings& settings, const api::AgentPaths&, const Done&) {
       return at_place(settings.metrics_address.source,
                       [&] { return reporters::serve_metrics(settings.metrics_address.value); });
     }},
    {kMetricsWritten, [](const Settings& settings) { return settings.metrics_textfile; },
     [](const Settings& settings, const api::AgentPaths&, const Done& outcome) {
       return reporters::write_metrics(settings.metrics_textfile, outcome);
     }},
    {kKubernetesReported,
     [](const Settings& settings) {
       const KubernetesSettings& wanted = settings.kubernetes;
       if (wanted.kubeconfig.empty()) return std::string{};
       return fmt::format("{} {} {} {}", settings.node_name, wanted.owns_node, wanted.prefix,
                          wanted.kubeconfig);
     },
     make_kubernetes},
});

}  // namespace

void StatusPublisher::configure(const Settings& settings, OnFailure on_failure) {
  // Every new reporter is made before any old one is stopped, so that a failure changes nothing.
  std::map<ConditionType, Running> changed;
  for (const ReporterKind& kind : kReporterKinds) {
    const ConditionType type = kind.condition;
    const std::string config = kind.config(settings);
    const auto old = running_.find(type);
    if (old != running_.end() && old->second.config == config && old->second.reporter) continue;
    Running& next = changed[type] = {config};
    if (config.empty()) continue;
    try {
      next.reporter = kind.make(settings, paths_, [this, type](const Outcome& error) {
        guard_.post([this, type, error] { record_outcome(type, error); });
      });
      if (next.reporter->is_asynchronous())
        next.problem = {reasons::kNotTriedYet, "no report has been made yet"};
    } catch (const Error& error) {
      if (on_failure == OnFailure::kThrow) throw;
      next.problem = {reasons::kCannotStart, error.what()};
    }
  }
  const bool is_renamed = !settings.node_name.empty() && settings.node_name != status_.name();
  for (auto& [type, next] : changed) {
    if (auto old = running_.extract(type))
      stop_reporter(std::move(old.mapped().reporter), next.config.empty() || is_renamed);
    if (next.config.empty()) continue;
    running_[type] = std::move(next);
    has_new_reporter_ = true;
  }
}

// With `report_not_ready`, the reporter first sends a last status that is not Ready, so that its
// destination does not go on trusting a node that no longer reports to it.
void StatusPublisher::stop_reporter(std::shared_ptr<reporters::Reporter> reporter,
                                    bool report_not_ready) {
  if (!reporter || !reporter->is_asynchronous()) return;
  if (report_not_ready && !status_bytes_.empty()) {
    api::NodeStatus last = status_;
    last.clear_idle();
    api::mark_not_ready(last, {reasons::kNoLongerReported, ""}, wall_now());
    reporter->report(last);
  }
  reporter->on_disabled();
  // Its destructor waits for its thread, so it must not run on the event loop.
  cleanup_thread_.submit([kept = std::move(reporter)] {});
}

void StatusPublisher::record_outcome(ConditionType type, const Outcome& error) {
  if (!running_.contains(type)) return;
  std::optional<ConditionReason>& known = running_.at(type).problem;
  if (error ? known && known->message == error->what() : !known) return;
  log(error ? Severity::kWarning : Severity::kInfo,
      fmt::format("{}: {}", type.name, error ? error->what() : "working"),
      {{"ALLOT_EVENT", std::string(type.name)}});
  known.reset();
  if (error) known = {reasons::kFailing, error->what()};
  on_change_();
}

void StatusPublisher::publish(api::NodeStatus status) {
  std::string bytes = api::canonical_bytes(status);
  const bool changed = std::exchange(has_new_reporter_, false) || bytes != status_bytes_;
  status_bytes_ = std::move(bytes);
  status_ = std::move(status);
  for (const auto& [type, running] : running_) {
    // A failed write of the status file is retried here. The other reporters retry by themselves.
    const bool retries = running.problem && type == kStatusFileWritten;
    if (!running.reporter || !(changed || retries)) continue;
    const Outcome error = outcome_of([this, &one = *running.reporter] { one.report(status_); });
    if (error || !running.reporter->is_asynchronous()) record_outcome(type, error);
  }
  if (!changed) return;
  std::erase_if(watchers_, std::mem_fn(&Call::is_cancelled));
  for (const WatchCall& call : watchers_) call.send(status_);
}

void StatusPublisher::add_watcher(const WatchCall& call) {
  std::erase_if(watchers_, std::mem_fn(&Call::is_cancelled));
  if (watchers_.size() >= kMostWatchers) throw failure("the limit is {} watchers", kMostWatchers);
  watchers_.push_back(call);
  call.send(status_);
}

LinkProblems StatusPublisher::problems() const {
  LinkProblems problems;
  for (const auto& [type, running] : running_) {
    if (type != kStatusFileWritten || running.problem) problems[type] = running.problem;
  }
  return problems;
}

}  // namespace allot::agent
