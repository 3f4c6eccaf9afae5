#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "files/descriptor.h"
#include "text/duration.h"

struct sd_event;
struct sd_event_source;

namespace allot {

using Action = std::function<void()>;

// Runs `action` and logs what it throws, which must not cross a C callback.
void run_guarded(const Action& action) noexcept;

class EventLoop;

// Something that the loop waits for. It stops waiting when this is destroyed.
class EventSource {
 public:
  EventSource(const EventSource&) = delete;
  EventSource& operator=(const EventSource&) = delete;

 protected:
  explicit EventSource(Action action) : action_(std::move(action)) {}
  ~EventSource();

  Action action_;
  sd_event_source* source_ = nullptr;
};

class Timer : public EventSource {
 public:
  Timer(EventLoop& loop, Action action);

  // Fires once, in place of any earlier request.
  void fire_in(Duration delay);
  // The same, unless it is already due sooner.
  void fire_within(Duration delay);
  void cancel();
};

class DescriptorWatch : public EventSource {
 public:
  // `events` are epoll's. The descriptor must outlive the watch.
  DescriptorWatch(EventLoop& loop, const Descriptor& file, std::uint32_t events, Action action);
  void listen(bool on);
};

// To be called before any thread starts, so that all of them inherit it.
void block_signals(std::initializer_list<int> signals);

class SignalWatch : public EventSource {
 public:
  // The signal must be blocked in every thread.
  SignalWatch(EventLoop& loop, int signal, Action action);
};

class EventLoop {
 public:
  EventLoop();

  // The only call that other threads may make.
  void post(Action action);

  // Runs until `done` holds, or `patience` runs out. Returns whether it holds.
  bool run_until(const std::function<bool()>& done, Duration patience = Duration::max());

  // Answers the service manager's watchdog for as long as the loop turns.
  void feed_watchdog();

  sd_event* handle() const { return event_.get(); }

 private:
  void deliver();

  std::unique_ptr<sd_event, sd_event* (*)(sd_event*)> event_;
  std::mutex mutex_;
  std::deque<Action> posted_;
  Descriptor doorbell_;
  DescriptorWatch doorbell_watch_;
};

// Lets another thread hand an action to an object on the loop, which may be gone by then.
class Mailbox {
 public:
  explicit Mailbox(EventLoop& loop) : loop_(loop) {}

  // A callback that does nothing once the mailbox is destroyed.
  template <typename Callback>
  auto guard(Callback callback) const {
    return [open = std::weak_ptr{open_}, callback = std::move(callback)](const auto&... arguments) {
      if (!open.expired()) callback(arguments...);
    };
  }
  void post(Action action) const { loop_.post(guard(std::move(action))); }
  // The same, with something else to do if the mailbox is gone.
  void post(Action action, Action otherwise) const {
    loop_.post([open = std::weak_ptr{open_}, action = std::move(action),
                otherwise = std::move(otherwise)] { (open.expired() ? otherwise : action)(); });
  }

 private:
  EventLoop& loop_;
  std::shared_ptr<bool> open_ = std::make_shared<bool>();
};

// Returns `result`, or throws if it is one of libsystemd's negative error numbers.
int checked(int result, std::string_view action);

}  // namespace allot
