#pragma once

#include "tests/harness/fake_fleet.h"

namespace allot::cluster {

// Checks what must always be true of a fleet, with sums of its own instead of the planner's. Each
// check throws an Error on a violation.
class Invariants {
 public:
  explicit Invariants(FakeFleet& fleet) : fleet_(fleet) {}

  // Call after each edit, before the step that stores it.
  void note_edits();
  // Call after each step that was stored and whose bundles were sent.
  void check_step(const Decisions& step);
  // After a rebalance, which plans between two steps.
  void check_plan() { check_requests(true); }
  // Call once the faults have stopped and the fleet has had time to converge.
  void check_restart();
  // Once the faults have stopped and the fleet has had time.
  void check_converged() const;

 private:
  void check_bundle(const std::string& node, const api::Bundle& bundle) const;
  void check_requests(bool enforce);

  FakeFleet& fleet_;
  std::map<std::pair<std::string, std::uint32_t>, api::WorkloadSpec> edits_;  // by generation
  std::map<std::string, std::uint32_t> acknowledged_;
  std::map<std::string, Amount> booked_;  // cpu, by node
  Amount usage_;                          // cpu, to the tenant "t"
};

}  // namespace allot::cluster
