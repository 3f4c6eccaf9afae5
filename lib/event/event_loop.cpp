#include "lib/event/event_loop.h"

#include <sys/eventfd.h>
#include <systemd/sd-event.h>

#include "lib/log/log.h"

namespace allot {
namespace {

// Fits each of sd-event's handler types, whose last argument points to the Action.
template <typename... Details>
int dispatch(sd_event_source* /*source*/, Details... /*details*/, void* action) {
  // It runs a copy, because the action may destroy its own source.
  run_guarded(Action{*static_cast<Action*>(action)});
  return 0;
}

sd_event* new_event() {
  sd_event* event = nullptr;
  checked(sd_event_new(&event), "cannot make an event loop");
  return event;
}

}  // namespace

int checked(int result, std::string_view action) {
  if (result < 0) throw os_failure(action, -result);
  return result;
}

void run_guarded(const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception& error) {
    log(Severity::kError, error.what());
  }
}

void Timer::fire_in(Duration delay) {
  cancel();
  due_ = loop_.timers_.emplace(loop_.now() + delay, this);
}

void Timer::fire_within(Duration delay) {
  if (!due_ || (*due_)->first > loop_.now() + delay) fire_in(delay);
}

void Timer::cancel() {
  if (due_) loop_.timers_.erase(*std::exchange(due_, std::nullopt));
}

EventSource::EventSource(EventLoop& loop, const Descriptor& file, std::uint32_t events,
                         Action action)
    : action_(std::move(action)) {
  checked(sd_event_add_io(loop.handle(), &source_, file.get(), events, dispatch<int, std::uint32_t>,
                          &action_),
          "cannot watch a file");
}

EventSource::EventSource(EventLoop& loop, int signal, Action action) : action_(std::move(action)) {
  checked(sd_event_add_signal(loop.handle(), &source_, signal, dispatch<const signalfd_siginfo*>,
                              &action_),
          "cannot watch a signal");
}

EventSource::~EventSource() { sd_event_source_disable_unref(source_); }

void EventSource::set_enabled(bool enabled) {
  sd_event_source_set_enabled(source_, enabled ? SD_EVENT_ON : SD_EVENT_OFF);
}

void block_signals(std::initializer_list<int> signals) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : signals) sigaddset(&blocked, signal);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

EventLoop::EventLoop(const Clock& clock)
    : clock_(clock),
      event_(new_event(), &sd_event_unref),
      wake_fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      wake_source_(*this, wake_fd_, EPOLLIN, [this] { run_next_posted(); }) {
  // This does nothing unless systemd started the program with WatchdogSec=.
  checked(sd_event_set_watchdog(handle(), 1), "cannot start the watchdog");
}

void EventLoop::post(Action action) {
  const std::lock_guard lock{mutex_};
  posted_.push_back(std::move(action));
  ::eventfd_write(wake_fd_.get(), 1);
}

// Only one action runs in each turn, so that a burst of calls cannot keep an eviction waiting.
void EventLoop::run_next_posted() {
  std::unique_lock lock{mutex_};
  if (posted_.empty()) return;
  const Action action = std::move(posted_.front());
  posted_.pop_front();
  if (eventfd_t count = 0; posted_.empty()) ::eventfd_read(wake_fd_.get(), &count);
  lock.unlock();
  action();
}

bool EventLoop::run_once(Duration timeout) {
  const Duration wait = std::clamp(next_timer() - now(), Duration{}, timeout);
  const int sources_run = checked(sd_event_run(handle(), wait.count()), "the event loop failed");
  if (next_timer() > now()) return sources_run > 0;
  Timer& timer = *timers_.begin()->second;
  timer.cancel();
  run_guarded(Action{timer.action_});  // a copy, because the action may destroy its own timer
  return true;
}

bool EventLoop::run_until(const std::function<bool()>& done, Duration timeout) {
  bool expired = false;
  Timer deadline{*this, [&] { expired = true; }};
  if (timeout != Duration::max()) deadline.fire_in(timeout);
  while (!expired && !done()) run_once(Duration::max());
  return !expired;
}

void EventLoop::run_until_idle() {
  // A job posts its outcome before it drops its token, so the count is read before the queue.
  for (bool busy = true; busy;) {
    busy = job_token_.use_count() > 1;
    busy |= run_once(std::chrono::milliseconds{busy ? 1 : 0});
  }
}

void CallbackGuard::post(Action action, Action otherwise) const {
  loop_.post([alive = std::weak_ptr{alive_}, action = std::move(action),
              otherwise = std::move(otherwise)] {
    if (const Action& chosen = alive.expired() ? otherwise : action) chosen();
  });
}

void BackgroundThread::run(Action work, Done done, std::string key) {
  auto job = [this, work = std::move(work), done = std::move(done), token = loop_.job_token_] {
    if (!done) return run_guarded(work);
    guard_.post([done, error = outcome_of(work)] { done(error); });
  };
  worker_.submit(std::move(job), std::move(key));
}

}  // namespace allot
