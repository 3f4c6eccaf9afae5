#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tests/harness/dice.h"

// Random mixes of workloads in which one leaks and the others fit. The property test plays them on
// the fake machine, and `hog mix` on a real one.
//
// A mix is always one that the order of eviction can get right. At the moment when the leak passes
// allocatable, any other workload either has been steady for a moment, or has grown by less than
// the leak has.
namespace allot {

struct MixedJob {
  using Seconds = std::chrono::duration<double>;
  // Usage changes by `amount` MiB, evenly from `at` until `at + lasts`.
  struct Change {
    Seconds at;
    Seconds lasts;
    double amount;
  };

  std::string kind{};
  int request = 0;  // in MiB, as are the others
  int first = 0;    // what it holds before time zero
  std::vector<Change> changes{};
  int dip = 0;  // it gives this back for the second half of each `period`
  Seconds period{1};
  int child = 0;  // if not zero, it grows by forking children of this size

  bool is_leak() const { return kind.ends_with("leak"); }
  int usage_at(Seconds time) const {
    double usage = first;
    for (const auto& [at, lasts, amount] : changes)
      usage += amount * std::clamp((time - at) / std::max(lasts, Seconds{1e-6}), 0.0, 1.0);
    if (static_cast<long>(time / period * 2) % 2 == 1) usage -= dip;
    const int whole = static_cast<int>(usage);
    return child == 0 ? whole : whole - whole % child;
  }
};

class Mix {
 public:
  using Seconds = MixedJob::Seconds;

  // The slowest leak takes `span` to fill the room that the others leave of `allocatable` MiB.
  Mix(int seed, int allocatable, Seconds span)
      : dice_(seed), span_(span), margin_(std::max(30, allocatable / 25)) {
    room_ = static_cast<int>(allocatable * between(0.1, 0.45));
    add_leak(allocatable);
    int left = allocatable - room_;
    for (int others = 1 + dice_.below(4); others > 0; --others) {
      const int peak = others == 1 ? left : static_cast<int>(left * between(0.05, 0.8));
      left -= peak;
      add_bystander(std::max(peak, 1));
    }
  }

  std::vector<MixedJob> jobs;  // the leak is the first
  Seconds end;                 // by then the leak has passed allocatable

 private:
  double between(double least, double most) {
    return least + (most - least) * dice_.below(1001) / 1000;
  }

  void add_leak(int allocatable) {
    constexpr double kFullSpeed = 1000;
    const int kind = dice_.below(3);
    MixedJob leak{kind == 0 ? "slow-leak" : kind == 1 ? "fast-leak" : "forking-leak"};
    leak.request = dice_.flip() ? static_cast<int>(room_ * between(0.05, 0.5)) : 0;
    leak.child = kind == 2 ? 2 + dice_.below(std::min(room_ / 8, 30)) : 0;
    const Seconds fills = kind == 1 ? Seconds{room_ / kFullSpeed} : span_ * between(0.2, 1);
    const Seconds begins = Seconds{0.5} + span_ * between(0, 0.6);
    // A third of the leaks are held up once, early enough to be seen growing again.
    const Seconds held_up{dice_.below(3) == 0 ? between(0.5, 3) : 0};
    const double before = (room_ - margin_ / 2.0) * between(0.5, 1);
    const double rest = allocatable - before;
    const Seconds resumes = begins + fills * before / room_ + held_up;
    leak.changes = {{begins, fills * before / room_, before},
                    {resumes, fills * rest / room_, rest}};
    crossing_ = begins + fills + held_up;
    end = resumes + leak.changes[1].lasts + Seconds{1};
    jobs.push_back(leak);
  }

  void add_bystander(int peak) {
    MixedJob job{.kind = "steady", .first = peak};
    const int kind = dice_.below(4);
    if (kind == 1) {
      job.kind = "sawtooth";
      job.dip = static_cast<int>(peak * between(0.1, 0.5));
      job.period = span_ * between(0.1, 0.6);
    }
    if (kind == 2) add_steps(job);
    if (kind == 3) add_warm_up(job);
    const int request = dice_.below(3);
    job.request = request == 0 ? 0 : request == 1 ? peak / 2 : peak + 2;
    jobs.push_back(job);
  }

  // Half of the time, one step comes just as the leak reaches allocatable.
  void add_steps(MixedJob& job) {
    job.kind = "stepping";
    const int steps = 1 + dice_.below(3);
    const int step = std::min(job.first / 2, room_ / 4) / steps;
    for (int number = 0; number < steps; ++number) {
      const Seconds at = number == 0 && dice_.flip() ? crossing_ : crossing_ * between(0, 1.1);
      job.changes.push_back(
          {std::max(at, Seconds{2}), Seconds{step / 500.0}, static_cast<double>(step)});
      job.first -= step;
    }
  }

  // A large warm-up ends before the leak reaches allocatable, by the time that it needs for the
  // margin. A small one, which begins after a pause, may still be going on.
  void add_warm_up(MixedJob& job) {
    job.kind = "warming";
    const bool is_large = dice_.flip();
    const int ramp = is_large ? job.first * 9 / 10 : std::min(job.first / 2, room_ / 4);
    const Seconds latest = (crossing_ - Seconds{0.5}) * ramp / (ramp + margin_);
    job.changes = {{is_large ? Seconds{0} : Seconds{2},
                    is_large ? latest * between(0.2, 1) : span_ * between(0.2, 2),
                    static_cast<double>(ramp)}};
    job.first -= ramp;
  }

  Dice dice_;
  Seconds span_;
  int margin_;  // in MiB: a few of the steps in which the agent sees growth
  int room_ = 0;
  Seconds crossing_{};  // the soonest that the leak can reach allocatable
};

}  // namespace allot
