#include "cluster/hub/steps.h"

namespace allot {
namespace {

constexpr Duration kShortestRest = std::chrono::milliseconds{5};

}  // namespace

Steps::Steps(EventLoop& loop, Fleet& fleet, Store& store, Worker& store_thread,
             std::function<Action(Decisions)> on_decided,
             std::function<void(const Error&)> on_failure)
    : fleet_(fleet),
      store_(store),
      store_thread_(store_thread),
      on_decided_(std::move(on_decided)),
      on_failure_(std::move(on_failure)),
      loop_(loop),
      mailbox_(loop),
      timer_(loop, [this] { step(); }) {}

Steps::~Steps() {
  for (const Waiter& waiter : waiting_) being_stored_.push_back(waiter.call);
  for (const CallHandle& call : being_stored_) call->redirect("has ceased to lead", "");
}

void Steps::step_soon() {
  is_wanted_ = true;
  if (!is_storing_) timer_.fire_within(std::max(rested_at_ - monotonic_now(), Duration{}));
}

void Steps::await(const CallHandle& call, std::function<Action()> prepare) {
  waiting_.push_back({call, std::move(prepare)});
  step_soon();
}

void Steps::step() {
  is_wanted_ = false;
  is_storing_ = true;
  const Moment began = Moment::now();
  auto writes = std::make_shared<Writes>();
  try {
    Decisions decisions = fleet_.step(began);
    writes->swap(decisions.writes);
    once_stored_.push_back(on_decided_(std::move(decisions)));
  } catch (const std::exception& error) {
    conclude(failure("planning failed: {}", error.what()));
    return;
  }
  for (const Waiter& waiter : std::exchange(waiting_, {})) {
    being_stored_.push_back(waiter.call);
    try {
      once_stored_.push_back(waiter.prepare());
    } catch (const Error& error) {
      waiter.call->finish(error);
    }
  }
  // Half the time is left for hearing the nodes.
  const Instant now = monotonic_now();
  rested_at_ = now + std::max(now - began.steady, kShortestRest);
  if (writes->empty()) {
    conclude(std::nullopt);
    return;
  }
  const auto done = mailbox_.guard([this](const std::optional<Error>& error) { conclude(error); });
  store_thread_.submit([&store = store_, &loop = loop_, writes, done] {
    std::optional<Error> outcome;
    try {
      store.write(*writes);
    } catch (const Error& error) {
      outcome = error;
    }
    loop.post([done, outcome] { done(outcome); });
  });
}

void Steps::conclude(const std::optional<Error>& error) {
  if (error) {
    // Callers of a hub that was merely deposed are sent on to the next.
    if (error->fault() != Fault::kDenied) {
      for (const CallHandle& call : being_stored_) {
        call->finish(failure("the hub could not store its state, so check what came of this: {}",
                             error->what()));
      }
    }
    on_failure_(*error);
    return;
  }
  is_storing_ = false;
  being_stored_.clear();
  for (const Action& action : std::exchange(once_stored_, {})) run_guarded(action);
  if (is_wanted_) step_soon();
}

}  // namespace allot
