#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

namespace allot {

// A thread for work that may block, so that the event loop never does. Jobs run in order and must
// not throw. Destroying the worker finishes them first.
class Worker {
 public:
  ~Worker();

  // A job that is still waiting under the same non-empty `key` is dropped.
  void submit(std::function<void()> job, std::string key = "");
  std::size_t backlog();
  bool is_idle();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::pair<std::string, std::function<void()>>> jobs_;
  bool working_ = false;
  bool closing_ = false;
  std::thread thread_;  // started by the first job
};

}  // namespace allot
