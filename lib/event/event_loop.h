#pragma once

#include <map>

#include "lib/errors/error.h"
#include "lib/files/descriptor.h"
#include "lib/text/duration.h"
#include "lib/threads/worker.h"

struct sd_event;
struct sd_event_source;

namespace allot {

using Action = std::function<void()>;

// Runs `action` and logs what it throws. No exception may cross a C callback.
void run_guarded(const Action& action) noexcept;

// Returns `result`, or throws if it is one of libsystemd's negative error numbers.
int checked(int result, std::string_view action);

// The machine's two clocks. Tests override both.
class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const { return monotonic_now(); }
  virtual WallTime wall_time() const { return wall_now(); }
};

inline const Clock kSystemClock{};

class EventLoop;

// Runs an action once, when the loop's clock reaches a set time. Destroying it cancels it.
class Timer {
 public:
  Timer(EventLoop& loop, Action action) : loop_(loop), action_(std::move(action)) {}
  Timer(const Timer&) = delete;
  ~Timer() { cancel(); }

  // Sets the timer to fire after `delay`, replacing any time set before.
  void fire_in(Duration delay);
  // The same, unless the timer is already due sooner.
  void fire_within(Duration delay);
  void cancel();

 private:
  friend class EventLoop;
  using Queue = std::multimap<Instant, Timer*>;

  EventLoop& loop_;
  Action action_;
  std::optional<Queue::iterator> due_;
};

// Runs an action each time that a descriptor is ready or a signal arrives, until it is destroyed.
class EventSource {
 public:
  // `events` are epoll's. The descriptor must outlive this object.
  EventSource(EventLoop& loop, const Descriptor& file, std::uint32_t events, Action action);
  // The signal must be blocked in every thread.
  EventSource(EventLoop& loop, int signal, Action action);
  EventSource(const EventSource&) = delete;
  ~EventSource();

  void set_enabled(bool enabled);

 private:
  Action action_;
  sd_event_source* source_ = nullptr;
};

// Call this before any thread starts, so that every thread inherits the blocked signals.
void block_signals(std::initializer_list<int> signals);

// Runs timers, event sources and posted actions, one at a time, on the thread that runs it.
class EventLoop {
 public:
  explicit EventLoop(const Clock& clock = kSystemClock);

  const Clock& clock() const { return clock_; }
  Instant now() const { return clock_.now(); }
  // Instant::max() if no timer is set.
  Instant next_timer() const { return timers_.empty() ? Instant::max() : timers_.begin()->first; }
  sd_event* handle() const { return event_.get(); }

  // Queues an action to run on the loop. Any thread may call this.
  void post(Action action);
  // Runs until `done` returns true, or `timeout` has passed. Returns false after a timeout.
  bool run_until(const std::function<bool()>& done, Duration timeout = Duration::max());
  // Runs until nothing is ready and every BackgroundThread is idle. It waits for no timer.
  void run_until_idle();

 private:
  friend class Timer;
  friend class BackgroundThread;

  // Waits at most `timeout` for something to run. Returns whether anything ran.
  bool run_once(Duration timeout);
  void run_next_posted();

  const Clock& clock_;
  std::unique_ptr<sd_event, sd_event* (*)(sd_event*)> event_;
  Timer::Queue timers_;
  // Each background job holds a copy, so the use count tells whether any is unfinished.
  std::shared_ptr<bool> job_token_ = std::make_shared<bool>();
  std::mutex mutex_;  // guards posted_
  std::deque<Action> posted_;
  Descriptor wake_fd_;
  EventSource wake_source_;
};

// A member that makes callbacks into its owner safe: they do nothing once the owner is destroyed.
class CallbackGuard {
 public:
  explicit CallbackGuard(EventLoop& loop) : loop_(loop) {}

  template <typename Callback>
  auto wrap(Callback callback) const {
    return [alive = std::weak_ptr{alive_}, callback](const auto&... arguments) {
      if (!alive.expired()) callback(arguments...);
    };
  }
  // Queues `action` on the loop, from any thread. If the owner has been destroyed by the time that
  // it would run, `otherwise` runs instead.
  void post(Action action, Action otherwise = nullptr) const;

 private:
  EventLoop& loop_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

// Runs work that may block on a thread of its own, and hands the outcome back to the event loop.
// Destroying it finishes the work that is queued, and drops the outcomes.
class BackgroundThread {
 public:
  explicit BackgroundThread(EventLoop& loop) : loop_(loop), guard_(loop) {}

  // `done` gets the Error that `work` throws, if any; without `done`, that error is logged.
  // A job that still waits under the same non-empty `key` is dropped, and its `done` never runs.
  void run(Action work, Done done = nullptr, std::string key = "");
  // The same for work with a result. `done` also gets that, or a default value after an error.
  template <typename Work, typename Callback>
  void compute(Work work, Callback done, const std::string& key = "") {
    const auto result = std::make_shared<decltype(work())>();
    run([=] { *result = work(); }, [=](const Outcome& error) { done(error, *result); }, key);
  }
  bool is_idle() { return worker_.is_idle(); }

 private:
  EventLoop& loop_;
  CallbackGuard guard_;
  Worker worker_;
};

}  // namespace allot
