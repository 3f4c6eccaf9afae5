#include "cluster/server/watchers.h"

#include "api/json.h"
#include "cluster/scheduler/status.h"

namespace allot::cluster {
namespace {

constexpr std::ptrdiff_t kMostWatchers = 1024;
constexpr std::ptrdiff_t kMostWatchersOfTenant = 64;

}  // namespace

Watchers::~Watchers() {
  for (const Watcher& watcher : watchers_) watcher.call->redirect("has ceased to lead", "");
}

void Watchers::add(const WatchCall& call, const Caller& caller, const std::string& workload) {
  const auto most = caller.tenant ? kMostWatchersOfTenant : kMostWatchers;
  drop_ended();
  if (std::ranges::count(watchers_, caller.tenant, &Watcher::tenant) >= most) {
    throw failure("the limit is {} watchers", most);
  }
  watchers_.push_back({call, caller.tenant, workload});
}

Action Watchers::prepare_updates(Watcher& watcher) {
  try {
    const Caller caller = enrolment_.caller(watcher.call->peer(), wall_now());
    auto status =
        status_of(fleet_.planner.model(), workload_named(fleet_, caller, watcher.workload));
    if (std::string bytes = api::canonical_bytes(status); bytes != watcher.last) {
      watcher.last = std::move(bytes);
      return [call = watcher.call, status = std::move(status)] { call.send(status); };
    }
    return [] {};
  } catch (const Error& error) {
    return [call = std::exchange(watcher.call, {}), error] { call->finish(error); };
  }
}

void Watchers::drop_ended() {
  std::erase_if(watchers_,
                [](const Watcher& one) { return !one.call || one.call->is_cancelled(); });
}

Action Watchers::prepare_updates(const std::set<std::string>& changed) {
  std::vector<Action> updates;
  for (Watcher& watcher : watchers_) {
    if (watcher.last.empty() || changed.contains(watcher.workload))
      updates.push_back(prepare_updates(watcher));
  }
  drop_ended();
  return [updates = std::move(updates)] {
    for (const Action& action : updates) action();
  };
}

}  // namespace allot::cluster
