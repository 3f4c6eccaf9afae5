#pragma once

#include <list>

#include "cluster/server/enrolment.h"
#include "cluster/server/reconciler.h"

namespace allot::cluster {

using WatchCall = TypedCall<api::Names, api::WorkloadStatus>;

// The open WatchWorkload calls. Each is sent its workload's status whenever that changes.
class Watchers {
 public:
  Watchers(const Fleet& fleet, const Enrolment& enrolment) : fleet_(fleet), enrolment_(enrolment) {}
  ~Watchers();

  // The caller is sent the current status after the next step.
  void add(const WatchCall& call, const Caller& caller, const std::string& workload);
  // Reads the statuses of the changed workloads now. Returns an action that sends them, to be run
  // once the step is stored.
  Action prepare_updates(const std::set<std::string>& changed);

 private:
  struct Watcher {
    WatchCall call;
    std::optional<std::string> tenant;
    std::string workload;
    // The serialized status that was last sent.
    std::string last{};
  };

  Action prepare_updates(Watcher& watcher);
  void drop_ended();

  const Fleet& fleet_;
  const Enrolment& enrolment_;
  std::list<Watcher> watchers_;
};

}  // namespace allot::cluster
