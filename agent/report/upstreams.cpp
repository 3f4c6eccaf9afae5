#include "agent/report/upstreams.h"

#include <sys/utsname.h>

#include "api/json.h"
#include "reporters/kubernetes/reporter.h"
#include "reporters/prometheus.h"
#include "reporters/status_file.h"
#include "systemd/journal.h"

namespace allot {
namespace {

constexpr std::size_t kMostWatchers = 256;
constexpr const char* kStatusFile = "StatusFileWritten";

// A new reporter is one file and one row here.
struct Kind {
  const char* condition;
  // Differs whenever the reporter must be made again; empty if it is off.
  std::string (*identity)(const Settings&);
  std::unique_ptr<Reporter> (*make)(const Settings&, const Places&, const ReportOutcome&);
};

std::unique_ptr<Reporter> make_kubernetes(const Settings& settings, const Places& places,
                                          const ReportOutcome& outcome) {
  utsname host{};
  ::uname(&host);
  const KubernetesSettings& wanted = settings.kubernetes;
  return report_to_kubernetes({wanted.kubeconfig, wanted.owns_node, wanted.prefix,
                               fmt::format("{}:{}", host.nodename, places.state_dir)},
                              outcome);
}

// The last word to an upstream that will hear no more.
api::NodeStatus withdrawn(api::NodeStatus status) {
  status.clear_idle();
  mark_not_ready(status, "NoLongerReported", "", wall_now());
  return status;
}

constexpr auto kKinds = std::to_array<Kind>({
    {kStatusFile, [](const Settings&) { return std::string{"on"}; },
     [](const Settings&, const Places& places, const ReportOutcome&) -> std::unique_ptr<Reporter> {
       return std::make_unique<StatusFile>(places.run_dir);
     }},
    {"MetricsServed", [](const Settings& settings) { return settings.metrics_address.value; },
     [](const Settings& settings, const Places&, const ReportOutcome&) {
       return at_place(settings.metrics_address.source,
                       [&] { return serve_metrics(settings.metrics_address.value); });
     }},
    {"MetricsWritten", [](const Settings& settings) { return settings.metrics_textfile; },
     [](const Settings& settings, const Places&, const ReportOutcome& outcome) {
       return write_metrics(settings.metrics_textfile, outcome);
     }},
    {"KubernetesReported",
     [](const Settings& settings) {
       const KubernetesSettings& wanted = settings.kubernetes;
       if (wanted.kubeconfig.empty()) return std::string{};
       return fmt::format("{} {} {} {}", settings.node_name, wanted.owns_node, wanted.prefix,
                          wanted.kubeconfig);
     },
     make_kubernetes},
});

}  // namespace

Upstreams::Upstreams(EventLoop& loop, Places places, Action on_change)
    : places_(std::move(places)), on_change_(std::move(on_change)), mailbox_(loop) {}

void Upstreams::configure(const Settings& settings) { configure(settings, false); }
void Upstreams::configure_leniently(const Settings& settings) { configure(settings, true); }

void Upstreams::configure(const Settings& settings, bool lenient) {
  std::map<std::string, Running> fresh;
  for (const Kind& kind : kKinds) {
    const std::string type = kind.condition;
    const std::string identity = kind.identity(settings);
    const auto old = running_.find(type);
    if (old != running_.end() && old->second.identity == identity && old->second.reporter) continue;
    Running& next = fresh[type] = {identity, nullptr, std::nullopt};
    if (identity.empty()) continue;
    try {
      next.reporter =
          kind.make(settings, places_, [this, type](const std::optional<std::string>& problem) {
            mailbox_.post([this, type, problem] { note(type, problem); });
          });
      if (next.reporter->answers_later())
        next.problem = {"NotTriedYet", "no report has been made yet"};
    } catch (const Error& error) {
      if (!lenient) throw;
      next.problem = {"CannotStart", error.what()};
    }
  }
  for (auto& [type, next] : fresh) {
    if (auto old = running_.extract(type);
        old && old.mapped().reporter && old.mapped().reporter->answers_later()) {
      std::shared_ptr<Reporter> reporter = std::move(old.mapped().reporter);
      const bool renamed = !settings.node_name.empty() && settings.node_name != status_.name();
      if (!bytes_.empty() && (next.identity.empty() || renamed))
        reporter->report(withdrawn(status_));
      reporter->retire();
      retiring_.submit([last = std::move(reporter)] {});  // Its end waits for its thread.
    }
    if (next.identity.empty()) continue;
    running_[type] = std::move(next);
    is_owed_ = true;
  }
}

void Upstreams::note(const std::string& type, const std::optional<std::string>& problem) {
  const auto found = running_.find(type);
  if (found == running_.end()) return;
  std::optional<Shortfall>& known = found->second.problem;
  if (problem ? known && known->message == *problem : !known) return;
  log(problem ? Severity::kWarning : Severity::kInfo,
      fmt::format("{}: {}", type, problem.value_or("working")), {{"ALLOT_EVENT", type}});
  known = problem ? std::optional{Shortfall{"Failing", *problem}} : std::nullopt;
  on_change_();
}

void Upstreams::report_to(const std::string& type) {
  Reporter* reporter = running_.at(type).reporter.get();
  if (reporter == nullptr) return;
  try {
    reporter->report(status_);
    if (!reporter->answers_later()) note(type, std::nullopt);
  } catch (const Error& error) {
    note(type, error.what());
  }
}

void Upstreams::publish(api::NodeStatus status) {
  std::string bytes = canonical_bytes(status);
  const bool changed = std::exchange(is_owed_, false) || bytes != bytes_;
  bytes_ = std::move(bytes);
  status_ = std::move(status);
  for (const auto& [type, running] : running_) {
    if (changed || (running.problem && type == kStatusFile)) report_to(type);
  }
  if (!changed) return;
  std::erase_if(watchers_, [](const CallHandle& call) { return call->is_cancelled(); });
  for (const CallHandle& call : watchers_) call->send(status_);
}

void Upstreams::watch(const CallHandle& call) {
  std::erase_if(watchers_, [](const CallHandle& other) { return other->is_cancelled(); });
  if (watchers_.size() >= kMostWatchers) throw failure("the limit is {} watchers", kMostWatchers);
  watchers_.push_back(call);
  call->send(status_);
}

std::map<std::string, std::optional<Shortfall>> Upstreams::problems() const {
  std::map<std::string, std::optional<Shortfall>> problems;
  for (const auto& [type, running] : running_) {
    if (type != kStatusFile || running.problem) problems[type] = running.problem;
  }
  return problems;
}

}  // namespace allot
