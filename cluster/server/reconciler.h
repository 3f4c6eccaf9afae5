#pragma once

#include "cluster/fleet/fleet.h"
#include "lib/event/event_loop.h"
#include "lib/rpc/server.h"

namespace allot::cluster {

// The leader's main cycle: it calls Fleet::step, stores the writes, and only then sends bundles and
// replies. Changes that arrive while one step is being stored go into the next, so a burst of them
// costs only a few writes.
class Reconciler {
 public:
  // `on_decided` runs right after each step, and the action that it returns runs once the step is
  // stored. After `on_failure` the fleet in memory is ahead of the store, and must be discarded.
  Reconciler(EventLoop& loop, Fleet& fleet, Store& store, BackgroundThread& store_thread,
             std::function<Action(Decisions)> on_decided,
             std::function<void(const Error&)> on_failure);
  ~Reconciler();

  void step_soon();

  // Calls `make` after the next step, and sends its result as the reply once that step is stored.
  template <typename Request, typename Reply, typename Make>
  void answer(const TypedCall<Request, Reply>& call, Make make) {
    await(call, [call, make = std::move(make)]() -> Action {
      return [call, reply = std::make_shared<Reply>(make())] { call.answer(*reply); };
    });
  }
  // Calls `prepare` right after the next step, and the action that it returns once that step is
  // stored.
  void await(const CallHandle& call, std::function<Action()> prepare);

 private:
  struct Waiter {
    CallHandle call;
    std::function<Action()> prepare;
  };

  void step();
  void finish_step(const Outcome& error);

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
  Instant next_step_at_;
};

}  // namespace allot::cluster
