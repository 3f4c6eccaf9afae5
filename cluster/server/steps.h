#pragma once

#include "cluster/fleet/fleet.h"
#include "lib/event/event_loop.h"
#include "lib/rpc/server.h"
#include "lib/threads/worker.h"

namespace allot::cluster {

// Steps the fleet, stores what was decided, and only then lets anyone hear of it. What changes
// while one step is being stored goes into the next, so a burst costs a few writes.
class Steps {
 public:
  // `on_decided` runs right after a step, and what it returns once that step is stored.
  // After `on_failure` the fleet in memory is ahead of the store, and must be dropped.
  Steps(EventLoop& loop, Fleet& fleet, Store& store, BackgroundThread& store_thread,
        std::function<Action(Decisions)> on_decided, std::function<void(const Error&)> on_failure);
  ~Steps();

  void step_soon();

  // Answers with what `make` returns after the next step.
  template <typename Request, typename Reply, typename Make>
  void answer(const TypedCall<Request, Reply>& call, Make make) {
    await(call, [call, make = std::move(make)]() -> Action {
      return [call, reply = std::make_shared<Reply>(make())] { call.answer(*reply); };
    });
  }
  // `prepare` runs right after the next step, and what it returns once that is stored.
  void await(const CallHandle& call, std::function<Action()> prepare);

 private:
  struct Waiter {
    CallHandle call;
    std::function<Action()> prepare;
  };

  void step();
  void conclude(const Outcome& error);

  Fleet& fleet_;
  Store& store_;
  BackgroundThread& store_thread_;
  std::function<Action(Decisions)> on_decided_;
  std::function<void(const Error&)> on_failure_;

  CallbackGuard guard_;
  Timer timer_;
  std::vector<Waiter> waiting_;
  std::vector<CallHandle> being_stored_;
  std::vector<Action> once_stored_;
  bool is_storing_ = false;
  bool is_wanted_ = false;
  Instant rested_at_;
};

}  // namespace allot::cluster
