#pragma once

#include <thread>

#include "lib/files/descriptor.h"

// Workloads have a far higher CPU weight than the system, and can starve it for seconds. The lowest
// real-time priority puts a thread ahead of them; threads and programs that it starts do not
// inherit that. Where the kernel refuses, the unit's CPUWeight must do.
namespace allot::agent {

void take_real_time_priority();

// Gives the thread that makes it real-time priority for a minute whenever the agent has had to wait
// for a CPU. Otherwise that thread runs as any other, so that it does not interrupt work while a
// CPU is free. On a kernel that does not report such waits, its priority stays as it is.
//
// A starved thread could not raise itself, so a thread that does nothing else watches for it.
class StarvationWatch {
 public:
  StarvationWatch();
  StarvationWatch(const StarvationWatch&) = delete;
  ~StarvationWatch();

 private:
  void watch(pthread_t served) const;

  Descriptor pressure_;
  Descriptor stop_;
  std::jthread thread_;
};

}  // namespace allot::agent
