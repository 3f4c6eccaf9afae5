#pragma once

#include <list>
#include <map>
#include <memory>

#include "agent/workloads/admission.h"
#include "agent/workloads/scratch.h"
#include "rpc/server.h"

namespace allot {

namespace v1 {
class RunRequest;
}

// The node at this moment. Its `room.requested` covers `workloads` and nothing that is starting.
struct Vacancy {
  Room room{};
  std::vector<Workload> workloads{};
  std::string slice{};
};

// Admits workloads and starts their units. All of it happens on one thread, and a request is booked
// from the moment it is admitted, so racing calls cannot overbook.
class Launcher {
 public:
  // `look` throws if the node cannot run workloads at all.
  Launcher(ServiceManager& manager, Scratch& scratch, std::string root,
           std::function<Vacancy()> look, Action on_change);

  void run(const v1::RunRequest& request, const CallHandle& call);

  // For a replica of the hub's, whose unit names its slice. Throws NoRoom if there is none.
  void run_replica(const std::string& name, const Booking& booking, const TransientUnit& unit,
                   Done done);
  bool is_in_use(const std::string& name) const;

  // To be called when room may have appeared. The queue is served in order.
  void admit_waiting();
  // Adds the requests of what is admitted and not yet running.
  void count_starting(Vacancy& now) const;

 private:
  struct Launch {
    CallHandle call;  // or else `done`
    std::string name;
    Booking booking;
    TransientUnit unit;
    uid_t uid;
    gid_t gid;
    std::string scratch{};
    int oom_score = 0;
    std::string waiting_for{};
    Done done{};

    bool is_cancelled() const { return call && call->is_cancelled(); }
  };
  using LaunchHandle = std::shared_ptr<Launch>;

  Vacancy vacancy() const;
  bool is_repeat(const LaunchHandle& launch);
  void wait(const LaunchHandle& launch, const std::string& reason);
  void start(const LaunchHandle& launch, Vacancy& vacancy);
  void conclude(const LaunchHandle& launch, const Outcome& error);

  ServiceManager& manager_;
  Scratch& scratch_;
  std::string root_;
  std::function<Vacancy()> look_;
  Action on_change_;
  std::list<LaunchHandle> waiting_;
  std::map<std::string, LaunchHandle> starting_;  // by name
};

}  // namespace allot
