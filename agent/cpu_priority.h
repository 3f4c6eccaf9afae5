#pragma once

#include <dirent.h>

#include <memory>
#include <thread>

#include "lib/files/descriptor.h"

// Workloads have a far higher CPU weight than the system, and can starve it for seconds. The lowest
// real-time priority puts the agent ahead of them. All its threads need that, because any of them
// may hold a lock that the event loop waits for. Where the kernel refuses, the unit's CPUWeight
// must do.
namespace allot::agent {

// For the calling thread, and those that it starts afterwards.
void take_real_time_priority();

// Gives the agent real-time priority for a minute whenever it has had to wait for a CPU. Otherwise
// it runs as any other program, so that it does not interrupt work while a CPU is free. On a kernel
// that does not report such waits, its priority stays as it is.
//
// A starved thread could not raise itself, so a thread that does nothing else watches for it.
class StarvationWatch {
 public:
  StarvationWatch();
  StarvationWatch(const StarvationWatch&) = delete;
  ~StarvationWatch();

 private:
  void watch() const;
  void set_other_threads(bool is_real_time) const;

  Descriptor pressure_;
  Descriptor stop_;
  std::unique_ptr<DIR, int (*)(DIR*)> threads_;
  std::jthread thread_;
};

}  // namespace allot::agent
