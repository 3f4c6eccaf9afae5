#pragma once

#include <list>

#include "cluster/hub/enrolment.h"
#include "cluster/hub/steps.h"

namespace allot {

// The calls to WatchWorkload.
class Watchers {
 public:
  Watchers(const Fleet& fleet, const Enrolment& enrolment) : fleet_(fleet), enrolment_(enrolment) {}
  ~Watchers();

  // It hears the present status after the next step.
  void add(const CallHandle& call, const Caller& caller, const std::string& workload);
  // Takes the statuses now. The result sends them, once the step is stored.
  Action prepare_news(const std::set<std::string>& changed);

 private:
  struct Watcher {
    CallHandle call;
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

}  // namespace allot
