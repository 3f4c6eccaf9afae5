#include "agent/fleet/acceptance.h"

#include "agent/workloads/booking.h"
#include "api/fields.h"
#include "errors/error.h"
#include "settings/values.h"
#include "text/duration.h"

namespace allot {
namespace {

constexpr std::int64_t kMostServices = 1000;

Order with_count(Order order, std::int64_t count) {
  order.entry.set_count(count);
  return order;
}

bool is_no_larger(const Order& order, const Order& than) {
  return std::ranges::all_of(order.requests, [&](const auto& request) {
    return request.second <= amount_of(than.requests, request.first);
  });
}

void take_from(Resources& total, const Resources& part) {
  for (const auto& [resource, amount] : part) total[resource] = total[resource] - amount;
}

std::int64_t how_many_fit(const Room& room, const Order& order) {
  std::int64_t count = order.runs() ? std::min(order.count(), kMostServices) : order.count();
  for (const auto& [resource, amount] : with_count(order, 1).total()) {
    const Amount otherwise = resource == kPods ? Amount::unlimited() : Amount{};
    const Amount free =
        amount_of(room.allocatable, resource, otherwise) - amount_of(room.requested, resource);
    count = std::min(count, free.count() / amount.count());
  }
  return count;
}

// `room` counts what is kept of every order, this one's included.
void try_for_all(const Order& order, Room& room, Acceptance& acceptance) {
  take_from(room.requested, acceptance.kept.total());
  const Booking booking{order.requests, order.entry.replica().priority()};
  const std::int64_t fit = refusal(room, booking) ? 0 : how_many_fit(room, order);
  // Replicas that run are not given up for only some of their successors.
  const bool has_older = acceptance.kept.count() > acceptance.accepted;
  if (fit == order.count() || (fit > acceptance.accepted && !has_older)) {
    acceptance = {with_count(order, fit), fit};
  }
  if (fit < order.count()) {
    Room after = room;
    add_to(after.requested, with_count(order, fit).total());
    acceptance.refusal =
        refusal(after, booking).value_or(fmt::format("the limit is {} replicas", kMostServices));
  }
  add_to(room.requested, acceptance.kept.total());
}

}  // namespace

Order Order::read(const v1::Bundle::Entry& entry) {
  Order order{entry};
  const v1::ReplicaTemplate& replica = entry.replica();
  try {
    check_workload_name(replica.workload());
    if (!replica.tenant().empty()) check_workload_name(replica.tenant());
    if (order.runs()) check_program(replica.command(0));
    if (!replica.ready_after().empty()) parse_duration(replica.ready_after());
    order.requests = make_booking(from_quantities(replica.requests()),
                                  from_quantities(replica.limits()), replica.priority())
                         .requests;
  } catch (const Error& error) {
    order.flaw = error.what();
  }
  return order;
}

Resources Order::total() const {
  Resources sum{{kPods, Amount{count()}}};
  for (const auto& [resource, amount] : requests) sum[resource] = amount.scaled(count(), 1);
  return sum;
}

Orders orders_of(const v1::Bundle& bundle) {
  Orders orders;
  for (const auto& entry : bundle.entries()) {
    orders[entry.replica().workload()] = Order::read(entry);
  }
  return orders;
}

Acceptances accept(const Orders& orders, const Acceptances& before, Room room,
                   const Objection& objection) {
  Acceptances after;
  std::vector<const Order*> wanting;
  for (const auto& [name, order] : orders) {
    Acceptance& acceptance = after[name];
    const auto objected = order.flaw.empty() ? objection(order) : order.flaw;
    if (const auto old = before.find(name); old != before.end()) {
      const Order& kept = old->second.kept;
      const bool follows = !objected && is_no_larger(order, kept);
      acceptance.kept = with_count(follows ? order : kept, std::min(order.count(), kept.count()));
      acceptance.accepted = follows ? acceptance.kept.count() : 0;
      acceptance.may_start = !objection(acceptance.kept);
    }
    acceptance.refusal = objected.value_or("");
    add_to(room.requested, acceptance.kept.total());
    if (!objected && acceptance.accepted < order.count()) wanting.push_back(&order);
  }
  std::ranges::stable_sort(wanting, std::greater{},
                           [](const Order* one) { return one->entry.replica().priority(); });
  for (const Order* order : wanting)
    try_for_all(*order, room, after.at(order->entry.replica().workload()));
  return after;
}

}  // namespace allot
