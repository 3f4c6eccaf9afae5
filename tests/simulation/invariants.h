#pragma once

#include "tests/harness/fake_fleet.h"

namespace allot::cluster {

// What must hold of a fleet, worked out apart from the planner's own books. A breach is an Error.
class Invariants {
 public:
  explicit Invariants(FakeFleet& fleet) : fleet_(fleet) {}

  // After each edit, before the step that stores it.
  void note_edits();
  // After each step that was stored and heard of.
  void check_step(const Decisions& step);
  // After a rebalance, which plans between two steps.
  void check_plan() { check_bookings(true); }
  void check_restart();
  // Once the faults have stopped and the fleet has had time.
  void check_rest() const;

 private:
  void check_bundle(const std::string& node, const api::Bundle& bundle) const;
  void check_bookings(bool may_judge);

  FakeFleet& fleet_;
  std::map<std::pair<std::string, std::uint32_t>, api::WorkloadSpec> edits_;  // by generation
  std::map<std::string, std::uint32_t> acknowledged_;
  std::map<std::string, Amount> booked_;  // cpu, by node
  Amount charged_;                        // cpu, to the tenant "t"
};

}  // namespace allot::cluster
