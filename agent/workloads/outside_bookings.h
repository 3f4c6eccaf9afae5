#pragma once

#include <map>
#include <vector>

#include "agent/workloads/admission.h"

namespace allot {

namespace v1 {
class AdmitRequest;
}

// Room booked through Admit, for processes that an inner system starts by itself. It is kept in the
// run directory, so it outlives allotd and ends with the boot, as those processes do.
class OutsideBookings {
 public:
  explicit OutsideBookings(const std::string& run_dir);

  // `room` counts these bookings too.
  void admit(const v1::AdmitRequest& request, const Room& room);
  void release(const std::string& name);

  // As workloads without a unit.
  std::vector<Workload> workloads() const;

 private:
  void replace(std::map<std::string, Booking> bookings);

  std::string path_;
  std::map<std::string, Booking> bookings_;
};

}  // namespace allot
