// Workloads for the test machine, linked statically so that they start quickly under emulation.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/mixes.h"

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;
constexpr std::size_t kMiB = std::size_t{1} << 20U;
std::array<char, kMiB> block;

[[noreturn]] void sleep_forever() {
  while (true) ::pause();
}

char* take_memory(std::size_t mebibytes) {
  void* memory =
      ::mmap(nullptr, mebibytes * kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  auto* bytes = static_cast<char*>(memory);
  for (std::size_t at = 0; at < mebibytes * kMiB; at += 4096) bytes[at] = 1;
  return bytes;
}

// RATE [MOST [FIRST]]: after the first MiB, grows by RATE MiB a second, or at 0 as fast as it can.
void leak(const Words& words) {
  const int rate = std::stoi(words.at(0));
  const int most = words.size() > 1 ? std::stoi(words[1]) : 1'000'000;
  const int first = words.size() > 2 ? std::stoi(words[2]) : 1;
  take_memory(first);
  auto next = Clock::now();
  for (int taken = first; taken < most; ++taken) {
    take_memory(1);
    if (rate > 0) std::this_thread::sleep_until(next += std::chrono::microseconds{1s} / rate);
  }
  sleep_forever();
}

void hold(const Words& words) {
  take_memory(std::stoul(words.at(0)));
  sleep_forever();
}

// MIB: holds that much memory, and ignores SIGTERM.
void hold_ignoring_sigterm(const Words& words) {
  std::signal(SIGTERM, SIG_IGN);
  hold(words);
}

// EACH [COUNT]: forks children that each hold some MiB.
void fork_leak(const Words& words) {
  for (int left = words.size() > 1 ? std::stoi(words[1]) : 1'000'000; left > 0; --left) {
    if (::fork() == 0) hold(words);
    std::this_thread::sleep_for(40ms);
  }
  sleep_forever();
}

// LOW HIGH: alternates between holding LOW and HIGH MiB.
void cycle(const Words& words) {
  take_memory(std::stoul(words.at(0)));
  const std::size_t more = std::stoul(words.at(1)) - std::stoul(words.at(0));
  while (true) {
    char* memory = take_memory(more);
    std::this_thread::sleep_for(1s);
    ::munmap(memory, more * kMiB);
    std::this_thread::sleep_for(2s);
  }
}

void fork_bomb(const Words& /*words*/) {
  while (true) std::this_thread::sleep_for(::fork() < 0 ? 1s : 200ms);
}

void spin(const Words& words) {
  for (int more = std::stoi(words.at(0)) - 1; more > 0 && ::fork() != 0; --more) {
  }
  while (true) Clock::now();
}

// Reads a file over and over for some seconds, and prints how many MiB that came to.
void reread(const Words& words) {
  const int file = ::open(words.at(0).c_str(), O_RDONLY);
  const auto end = Clock::now() + std::chrono::seconds{std::stoi(words.at(1))};
  std::size_t bytes = 0;
  while (file >= 0 && Clock::now() < end) {
    const ssize_t got = ::read(file, block.data(), block.size());
    bytes += got > 0 ? got : ::lseek(file, 0, SEEK_SET);
  }
  std::printf("%zu\n", bytes / kMiB);
}

// Holds some MiB, and keeps touching a mapped file that does not fit beside them.
void thrash(const Words& words) {
  take_memory(std::stoul(words.at(0)));
  const int file = ::open(words.at(1).c_str(), O_RDONLY);
  const off_t size = ::lseek(file, 0, SEEK_END);
  void* mapped = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0);
  ::madvise(mapped, size, MADV_RANDOM);
  while (true) static_cast<void>(static_cast<volatile char*>(mapped)[std::rand() % size]);
}

std::string scratch() {
  const char* folder = std::getenv("ALLOT_SCRATCH");
  return folder != nullptr ? folder : ".";
}

// MIB: writes a file of that size to the scratch directory.
void fill(const Words& words) {
  const int file = ::open((scratch() + "/filler").c_str(), O_WRONLY | O_CREAT, 0600);
  for (int left = std::stoi(words.at(0)); left > 0 && ::write(file, block.data(), kMiB) > 0;
       --left) {
    std::this_thread::sleep_for(30ms);
  }
  sleep_forever();
}

// COUNT: creates that many empty files in the scratch directory, to use up inodes.
void create_files(const Words& words) {
  for (int left = std::stoi(words.at(0)); left > 0; --left) {
    ::mknod((scratch() + "/" + std::to_string(left)).c_str(), S_IFREG | 0600, 0);
    std::this_thread::sleep_for(1ms);
  }
  sleep_forever();
}

// FILE: keeps the file's page cache in pipes, where the kernel cannot reclaim it.
void pin_in_pipes(const Words& words) {
  const int file = ::open(words.at(0).c_str(), O_RDONLY);
  for (std::array<int, 2> ends{}; ::pipe(ends.data()) == 0;) {
    ::fcntl(ends[1], F_SETPIPE_SZ, kMiB);
    if (::splice(file, nullptr, ends[1], nullptr, kMiB, 0) <= 0) break;
    ::close(ends[1]);
  }
  sleep_forever();
}

// MIB: fills a SysV shared memory segment, and exits without removing it.
void leave_segment(const Words& words) {
  const std::size_t bytes = std::stoul(words.at(0)) * kMiB;
  const int id = ::shmget(IPC_PRIVATE, bytes, 0600);
  std::memset(::shmat(id, nullptr, 0), 1, bytes);
  std::printf("%d\n", id);
}

// SEED ALLOCATABLE [INDEX]: lists the jobs of a mix as "KIND REQUEST FIRST", or runs one of them.
// Its time begins when /run/mix/begun appears.
void run_mix(const Words& words) {
  const allot::Mix mix{std::stoi(words.at(0)), std::stoi(words.at(1)), 4s};
  if (words.size() < 3) {
    for (const auto& job : mix.jobs)
      std::printf("%s %d %d\n", job.kind.c_str(), job.request, job.first);
    return;
  }
  const allot::MixedJob& job = mix.jobs.at(std::stoul(words[2]));
  std::vector<char*> held;
  const auto move_to = [&](std::size_t usage) {
    for (; held.size() > usage; held.pop_back()) ::munmap(held.back(), kMiB);
    while (held.size() < usage) {
      if (job.child > 0 && ::fork() == 0) hold({std::to_string(job.child)});
      held.insert(held.end(), std::max(job.child, 1), job.child > 0 ? nullptr : take_memory(1));
    }
  };
  move_to(job.first);
  while (::access("/run/mix/begun", F_OK) != 0) std::this_thread::sleep_for(20ms);
  for (const auto begun = Clock::now();; std::this_thread::sleep_for(20ms))
    move_to(job.usage_at(Clock::now() - begun));
}

// Prints the monotonic time at which the number in a file first reaches a level.
void print_crossing_time(const Words& words) {
  const int file = ::open(words.at(0).c_str(), O_RDONLY);
  std::array<char, 32> text{};
  while (::pread(file, text.data(), text.size() - 1, 0) > 0 &&
         std::atoll(text.data()) < std::stoll(words.at(1))) {
    std::this_thread::sleep_for(1ms);
  }
  const std::chrono::duration<double> crossed = Clock::now().time_since_epoch();
  std::this_thread::sleep_for(
      300ms);  // Printing and exiting would take a CPU from what is being timed.
  std::printf("%f\n", crossed.count());
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)(const Words&)> modes{
      {"hold", hold},
      {"stubborn", hold_ignoring_sigterm},
      {"leak", leak},
      {"fork-leak", fork_leak},
      {"cycle", cycle},
      {"bomb", fork_bomb},
      {"spin", spin},
      {"reread", reread},
      {"thrash", thrash},
      {"fill", fill},
      {"litter", create_files},
      {"cross", print_crossing_time},
      {"segment", leave_segment},
      {"mix", run_mix},
      {"pin", pin_in_pipes},
  };
  if (count < 2) sleep_forever();  // as a container's pause program
  modes.at(arguments[1])({arguments + 2, arguments + count});
}
