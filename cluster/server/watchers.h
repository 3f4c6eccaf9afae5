#pragma once

#include <list>

#include "cluster/server/enrolment.h"
#include "cluster/server/steps.h"

namespace allot::cluster {

using WatchCall = TypedCall<api::Names, api::WorkloadStatus>;

// The calls to WatchWorkload.
class Watchers {
 public:
  Watchers(const Fleet& fleet, const Enrolment& enrolment) : fleet_(fleet), enrolment_(enrolment) {}
  ~Watchers();

  // It hears the present status after the next step.
  void add(const WatchCall& call, const Caller& caller, const std::string& workload);
  // Takes the statuses now. The result sends them, once the step is stored.
  Action prepare_news(const std::set<std::string>& changed);

 private:
  struct Watcher {
    WatchCall call;
    std::optional<std::string> tenant;
    std::string workload;
    std::string last{};  // the status that it was sent
  };

  Action prepare_news(Watcher& watcher);
  void drop_ended();

  const Fleet& fleet_;
  const Enrolment& enrolment_;
  std::list<Watcher> watchers_;
};

}  // namespace allot::cluster
