#include "agent/workloads/outside_bookings.h"

#include "agent/state_file.h"
#include "agent/workloads/booking.h"
#include "api/agent.pb.h"
#include "api/fields.h"
#include "api/state.pb.h"
#include "files/files.h"

namespace allot {
namespace {

constexpr std::size_t kMostBookings = 1000;

}  // namespace

OutsideBookings::OutsideBookings(const std::string& run_dir) : path_(run_dir + "/bookings.json") {
  api::StoredBookings stored;
  load_state(path_, stored);
  for (const api::Workload& entry : stored.bookings()) {
    bookings_[entry.name()] = {from_quantities(entry.requests()), entry.priority()};
  }
}

void OutsideBookings::admit(const v1::AdmitRequest& request, const Room& room) {
  const std::string& name = request.name();
  check_workload_name(name);
  const Booking booking = make_booking(from_quantities(request.requests()), {}, request.priority());
  if (const auto known = bookings_.find(name); known != bookings_.end()) {
    if (known->second.requests == booking.requests) return;
    throw bad_input("the name {} is in use with other requests; release it first", quote(name));
  }
  const auto reason = bookings_.size() >= kMostBookings
                          ? fmt::format("the limit is {} bookings", kMostBookings)
                          : refusal(room, booking);
  if (reason) throw Error(Fault::kNoRoom, fmt::format("no room for {}: {}", name, *reason));
  auto next = bookings_;
  next[name] = booking;
  replace(std::move(next));
}

void OutsideBookings::release(const std::string& name) {
  if (!bookings_.contains(name)) return;
  auto next = bookings_;
  next.erase(name);
  replace(std::move(next));
}

void OutsideBookings::replace(std::map<std::string, Booking> bookings) {
  api::StoredBookings stored;
  for (const auto& [name, booking] : bookings) {
    api::Workload& entry = *stored.add_bookings();
    entry.set_name(name);
    *entry.mutable_requests() = to_quantities(booking.requests);
    entry.set_priority(booking.priority);
  }
  replace_file(path_, state_text(stored), Survives::kCrash, 0600);
  bookings_ = std::move(bookings);
}

std::vector<Workload> OutsideBookings::workloads() const {
  std::vector<Workload> workloads;
  workloads.reserve(bookings_.size());
  for (const auto& [name, booking] : bookings_)
    workloads.push_back({.name = name, .booking = booking});
  return workloads;
}

}  // namespace allot
