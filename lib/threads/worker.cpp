#include "lib/threads/worker.h"

namespace allot {

Worker::~Worker() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Worker::submit(std::function<void()> job, std::string key) {
  {
    const std::lock_guard lock{mutex_};
    if (!key.empty()) std::erase_if(jobs_, [&](const auto& other) { return other.first == key; });
    jobs_.emplace_back(std::move(key), std::move(job));
    if (!thread_.joinable()) thread_ = std::thread{[this] { run(); }};
  }
  wake_.notify_one();
}

std::size_t Worker::backlog() {
  const std::lock_guard lock{mutex_};
  return jobs_.size();
}

bool Worker::is_idle() {
  const std::lock_guard lock{mutex_};
  return jobs_.empty() && !working_;
}

void Worker::run() {
  std::unique_lock lock{mutex_};
  while (true) {
    wake_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front().second);
    jobs_.pop_front();
    working_ = true;
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
    working_ = false;
  }
}

}  // namespace allot
