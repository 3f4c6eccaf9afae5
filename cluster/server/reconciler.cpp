#include "cluster/server/reconciler.h"

namespace allot::cluster {
namespace {

constexpr Duration kShortestPause = std::chrono::milliseconds{5};

}  // namespace

Reconciler::Reconciler(EventLoop& loop, Fleet& fleet, Store& store, BackgroundThread& store_thread,
                       std::function<Action(Decisions)> on_decided,
                       std::function<void(const Error&)> on_failure)
    : fleet_(fleet),
      store_(store),
      store_thread_(store_thread),
      on_decided_(std::move(on_decided)),
      on_failure_(std::move(on_failure)),

      guard_(loop),
      timer_(loop, [this] { step(); }) {}

Reconciler::~Reconciler() {
  for (const Waiter& waiter : waiting_) being_stored_.push_back(waiter.call);
  for (const CallHandle& call : being_stored_) call->redirect("has ceased to lead", "");
}

void Reconciler::step_soon() {
  is_wanted_ = true;
  if (!is_storing_) timer_.fire_within(std::max(next_step_at_ - monotonic_now(), Duration{}));
}

void Reconciler::await(const CallHandle& call, std::function<Action()> prepare) {
  waiting_.push_back({call, std::move(prepare)});
  step_soon();
}

void Reconciler::step() {
  is_wanted_ = false;
  is_storing_ = true;
  const Moment began = Moment::now();
  auto writes = std::make_shared<Writes>();
  try {
    Decisions decisions = fleet_.step(began);
    writes->swap(decisions.writes);
    once_stored_.push_back(on_decided_(std::move(decisions)));
  } catch (const std::exception& error) {
    finish_step(failure("planning failed: {}", error.what()));
    return;
  }
  for (const Waiter& waiter : std::exchange(waiting_, {})) {
    being_stored_.push_back(waiter.call);
    const Outcome error = outcome_of([&] { once_stored_.push_back(waiter.prepare()); });
    if (error) waiter.call->finish(error);
  }
  // Wait as long as the step took before the next one, so that half of the loop's time is left for
  // reports.
  const Instant now = monotonic_now();
  next_step_at_ = now + std::max(now - began.steady, kShortestPause);
  if (writes->empty()) {
    finish_step(std::nullopt);
    return;
  }
  store_thread_.run([&store = store_, writes] { store.write(*writes); },
                    guard_.wrap([this](const Outcome& error) { finish_step(error); }));
}

void Reconciler::finish_step(const Outcome& error) {
  if (error) {
    // kDenied means that another hub leads now. The destructor then redirects the callers to it.
    if (error->kind() != ErrorKind::kDenied) {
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

}  // namespace allot::cluster
