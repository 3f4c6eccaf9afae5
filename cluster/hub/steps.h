#pragma once

#include "cluster/fleet/fleet.h"
#include "rpc/server.h"
#include "systemd/event_loop.h"
#include "threads/worker.h"

namespace allot {

// Steps the fleet, stores what was decided, and only then lets anyone hear of it. What changes
// while one step is being stored goes into the next, so a burst costs a few writes.
class Steps {
 public:
  // `on_decided` runs right after a step, and what it returns once that step is stored.
  // After `on_failure` the fleet in memory is ahead of the store, and must be dropped.
  Steps(EventLoop& loop, Fleet& fleet, Store& store, Worker& store_thread,
        std::function<Action(Decisions)> on_decided, std::function<void(const Error&)> on_failure);
  ~Steps();

  void step_soon();

  // Answers with what `make` returns after the next step.
  template <typename Make>
  void answer(const CallHandle& call, Make make) {
    await(call, [call, make = std::move(make)]() -> Action {
      return [call, reply = std::make_shared<decltype(make())>(make())] { call->answer(*reply); };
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
  void conclude(const std::optional<Error>& error);

  Fleet& fleet_;
  Store& store_;
  Worker& store_thread_;
  std::function<Action(Decisions)> on_decided_;
  std::function<void(const Error&)> on_failure_;
  EventLoop& loop_;
  Mailbox mailbox_;
  Timer timer_;
  std::vector<Waiter> waiting_;
  std::vector<CallHandle> being_stored_;
  std::vector<Action> once_stored_;
  bool is_storing_ = false;
  bool is_wanted_ = false;
  Instant rested_at_;
};

}  // namespace allot
