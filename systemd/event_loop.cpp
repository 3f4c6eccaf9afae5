#include "systemd/event_loop.h"

#include <sys/eventfd.h>
#include <systemd/sd-event.h>

#include "errors/error.h"
#include "systemd/journal.h"

namespace allot {
namespace {

// Any of sd-event's handler types; the last argument is the Action.
template <typename... Details>
int dispatch(sd_event_source* /*source*/, Details... /*details*/, void* action) {
  // A copy, since the action may destroy its own source.
  run_guarded(Action{*static_cast<Action*>(action)});
  return 0;
}

sd_event* new_event() {
  sd_event* event = nullptr;
  checked(sd_event_new(&event), "cannot make an event loop");
  return event;
}

std::uint64_t from_now(Duration delay) {
  return static_cast<std::uint64_t>((monotonic_now() + delay).time_since_epoch().count());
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

EventSource::~EventSource() { sd_event_source_disable_unref(source_); }

Timer::Timer(EventLoop& loop, Action action) : EventSource(std::move(action)) {
  constexpr std::uint64_t kAccuracyMicroseconds = 1;  // the default would be 250 ms
  checked(sd_event_add_time(loop.handle(), &source_, CLOCK_MONOTONIC, 0, kAccuracyMicroseconds,
                            dispatch<std::uint64_t>, &action_),
          "cannot make a timer");
  cancel();
}

void Timer::fire_in(Duration delay) {
  checked(sd_event_source_set_time(source_, from_now(delay)), "cannot set a timer");
  checked(sd_event_source_set_enabled(source_, SD_EVENT_ONESHOT), "cannot set a timer");
}

void Timer::fire_within(Duration delay) {
  std::uint64_t due = 0;
  sd_event_source_get_time(source_, &due);
  if (sd_event_source_get_enabled(source_, nullptr) <= 0 || due > from_now(delay)) fire_in(delay);
}

void Timer::cancel() { sd_event_source_set_enabled(source_, SD_EVENT_OFF); }

DescriptorWatch::DescriptorWatch(EventLoop& loop, const Descriptor& file, std::uint32_t events,
                                 Action action)
    : EventSource(std::move(action)) {
  checked(sd_event_add_io(loop.handle(), &source_, file.get(), events, dispatch<int, std::uint32_t>,
                          &action_),
          "cannot watch a file");
}

void DescriptorWatch::listen(bool on) {
  sd_event_source_set_enabled(source_, on ? SD_EVENT_ON : SD_EVENT_OFF);
}

void block_signals(std::initializer_list<int> signals) {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : signals) sigaddset(&blocked, signal);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

SignalWatch::SignalWatch(EventLoop& loop, int signal, Action action)
    : EventSource(std::move(action)) {
  checked(sd_event_add_signal(loop.handle(), &source_, signal, dispatch<const signalfd_siginfo*>,
                              &action_),
          "cannot watch a signal");
}

EventLoop::EventLoop()
    : event_(new_event(), &sd_event_unref),
      doorbell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      doorbell_watch_(*this, doorbell_, EPOLLIN, [this] { deliver(); }) {}

void EventLoop::post(Action action) {
  const std::lock_guard lock{mutex_};
  posted_.push_back(std::move(action));
  ::eventfd_write(doorbell_.get(), 1);
}

// One action at a turn, so that a burst of calls cannot keep an eviction waiting.
void EventLoop::deliver() {
  Action action;
  {
    const std::lock_guard lock{mutex_};
    if (!posted_.empty()) {
      action = std::move(posted_.front());
      posted_.pop_front();
    }
    eventfd_t rings = 0;
    if (posted_.empty()) ::eventfd_read(doorbell_.get(), &rings);
  }
  if (action) action();
}

bool EventLoop::run_until(const std::function<bool()>& done, Duration patience) {
  bool expired = false;
  Timer deadline{*this, [&] { expired = true; }};
  if (patience != Duration::max()) deadline.fire_in(patience);
  while (!expired && !done()) checked(sd_event_run(handle(), UINT64_MAX), "the event loop failed");
  return !expired;
}

void EventLoop::feed_watchdog() {
  checked(sd_event_set_watchdog(handle(), 1), "cannot start the watchdog");
}

}  // namespace allot
