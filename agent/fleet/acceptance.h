#pragma once

#include "agent/workloads/admission.h"
#include "api/bundle.pb.h"

namespace allot {

// One workload of a bundle.
struct Order {
  v1::Bundle::Entry entry{};
  Resources requests{};  // of one replica, without pods
  std::string flaw{};    // why it cannot be read

  static Order read(const v1::Bundle::Entry& entry);
  std::int64_t count() const { return entry.count(); }
  bool runs() const { return !entry.replica().command().empty(); }
  // Of all its replicas, with pods.
  Resources total() const;
};

// What the node makes of an order.
struct Acceptance {
  Order kept{};  // what it runs by: the order, fewer of it, or the order before
  std::int64_t accepted = 0;
  std::string refusal{};
  bool may_start = true;
};

// By workload.
using Orders = std::map<std::string, Order>;
using Acceptances = std::map<std::string, Acceptance>;

Orders orders_of(const v1::Bundle& bundle);

// Why such replicas may not run here, whatever the room.
using Objection = std::function<std::optional<std::string>(const Order&)>;

// Takes each workload separately, against what local work leaves of `room`. Whatever asks for no
// more than was kept before is always taken.
Acceptances accept(const Orders& orders, const Acceptances& before, Room room,
                   const Objection& objection);

}  // namespace allot
