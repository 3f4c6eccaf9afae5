#include "cluster/server/leader.h"

#include "api/json.h"
#include "lib/log/log.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

// The longest delay in noticing that a soak has ended, a node is silent or a rebalance is due.
constexpr Duration kTick = std::chrono::milliseconds{250};
constexpr std::size_t kMostWaitingApplies = 512;
constexpr std::size_t kLongestFileName = 300;

}  // namespace

Leader::Leader(EventLoop& loop, const HubOptions& options, const Authority& authority,
               const Records& records, Store& store, BackgroundThread& store_thread,
               std::function<void(const Error&)> on_failure)
    : fleet(records, options.timing, Moment::now()),
      enrolment(fleet, authority, options.certificate_lifetime),
      reconciler(
          loop, fleet, store, store_thread,
          [this](Decisions decisions) { return prepare_updates(std::move(decisions)); },
          std::move(on_failure)),
      streams(loop, fleet, reconciler),
      watchers(fleet, enrolment),
      serve(hub_service(*this)),
      loop_(loop),
      guard_(loop),
      tick_(loop, [this] { tick(); }) {
  tick_.fire_in({});
}

Leader::~Leader() { is_ending_ = true; }

void Leader::tick() {
  tick_.fire_in(std::min(kTick, fleet.registry.timing().heartbeat / 2));
  const bool was_mostly_silent = fleet.registry.is_mostly_silent();
  for (const std::string& node : fleet.registry.check_heartbeats(Moment::now()))
    streams.cancel(node);
  if (!was_mostly_silent && fleet.registry.is_mostly_silent()) {
    log(Severity::kInfo, "most nodes are not heard; until they are, none is given up for lost");
  }
  reconciler.step_soon();
}

void Leader::apply(const ApplyCall& call) {
  if (reader_.backlog() >= kMostWaitingApplies) {
    throw Error(ErrorKind::kNoRoom, "the hub has too many files to read; try again");
  }
  const auto request = std::make_shared<api::ApplyRequest>(call.request());
  reader_.submit([this, call, request] {
    Action next;
    try {
      if (is_ending_) throw failure("this hub no longer leads");
      std::vector<api::ManifestFile> files;
      for (const auto& file : request->files()) {
        files.push_back({printable(file.name(), kLongestFileName), file.text()});
      }
      next = [this, call, options = ApplyOptions{request->dry_run(), request->resume()},
              documents = std::make_shared<std::vector<Document>>(
                  read_fleet_documents(files, api::kLargestApply))] {
        apply_documents(call, std::move(*documents), options);
      };
    } catch (const Error& error) {
      next = [call, error] { call->finish(error); };
    }
    guard_.post(std::move(next), [call] { call->redirect("has ceased to lead", ""); });
  });
}

void Leader::apply_documents(const ApplyCall& call, std::vector<Document> documents,
                             ApplyOptions options) {
  const Outcome error = outcome_of([&] {
    const Caller caller = enrolment.caller(call->peer(), wall_now());
    api::Changes changes = cluster::apply(fleet, caller, std::move(documents), options);
    if (!options.dry_run) changes = log_changes(std::move(changes));
    reconciler.answer(call, [changes = std::move(changes)] { return changes; });
  });
  if (error) call->finish(error);
}

api::Changes log_changes(api::Changes changes) {
  for (const auto& change : changes.items()) {
    if (change.result() == "unchanged") continue;
    log(Severity::kInfo, fmt::format("{} {} {}", change.kind(), change.name(), change.result()));
  }
  return changes;
}

Action Leader::prepare_updates(Decisions decisions) {
  sync_pollers();
  auto bundles = std::make_shared<decltype(decisions.bundles)>(std::move(decisions.bundles));
  return [this, bundles, updates = watchers.prepare_updates(decisions.statuses)] {
    streams.send(std::move(*bundles));
    updates();
  };
}

void Leader::sync_pollers() {
  const auto& sources = fleet.sources();
  std::erase_if(pollers_, [&](const auto& entry) {
    return !sources.contains(entry.first) || api::canonical_bytes(sources.at(entry.first)) !=
                                                 api::canonical_bytes(entry.second.status().spec());
  });
  for (const auto& [name, source] : sources) {
    const auto feed = [this, own = name](const auto& reply) {
      if (fleet.sources().contains(own)) fleet.tenants.feed(own, reply);
      reconciler.step_soon();
    };
    const auto poller =
        pollers_.try_emplace(name, loop_, source, fleet.failing_since(name), feed).first;
    fleet.set_failing_since(name, poller->second.status().failing_since());
  }
}

void Leader::forget_replies() {
  for (auto& [name, poller] : pollers_) poller.forget_reply();
}

std::vector<api::QuotaSourceStatus> Leader::source_statuses() const {
  std::vector<api::QuotaSourceStatus> statuses;
  statuses.reserve(pollers_.size());
  for (const auto& [name, poller] : pollers_) statuses.push_back(poller.status());
  return statuses;
}

}  // namespace allot::cluster
