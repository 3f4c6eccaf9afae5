#include "agent/workloads/protection.h"

#include <span>

namespace allot::agent {
namespace {

// The kernel counts hugetlb pages against a protection wherever it charges them.
Amount unreclaimable(const CgroupNode& node) { return node.use.resident() + node.use.hugetlb; }
Amount charged(const CgroupNode& node) { return node.use.charged + node.use.hugetlb; }

Amount share_of(Amount whole, Amount part, Amount all_parts) {
  return all_parts.is_zero() ? Amount{} : whole.scaled(part.count(), all_parts.count());
}

// Returns the cache that is pinned in `node` once the kernel has reclaimed all that it may.
// `effective` is the protection that reaches the node.
Amount pin(CgroupNode& node, Amount effective, bool shares_protection) {
  if (node.workload) {
    const Amount pinned = std::min(charged(node), effective) - unreclaimable(node);
    if (!pinned.is_zero()) node.workload->usage[kMemory] += pinned;
    node.workload->memory_cache = node.workload->memory_cache - pinned;
    return pinned;
  }
  Amount claimed;
  for (const CgroupNode& child : node.children) claimed += std::min(charged(child), child.min);
  const auto claim_of = [&](const CgroupNode& child) {
    return share_of(std::min(effective, claimed), std::min(charged(child), child.min), claimed);
  };
  Amount claimed_cache;
  for (const CgroupNode& child : node.children)
    claimed_cache += claim_of(child) - unreclaimable(child);
  // The unclaimed protection first covers what cannot be reclaimed anyway, and then pins cache.
  const Amount unclaimed_cache = node.use.cache - claimed_cache;
  const Amount shared =
      shares_protection ? std::min(effective - unreclaimable(node) - claimed_cache, unclaimed_cache)
                        : Amount{};
  Amount pinned = shared;
  for (CgroupNode& child : node.children) {
    const Amount claim = claim_of(child);
    const Amount kept = std::max(claim, unreclaimable(child));
    const Amount share = share_of(shared, charged(child) - kept, unclaimed_cache);
    pinned = pinned - share + pin(child, share.is_zero() ? claim : kept + share, shares_protection);
  }
  return pinned;
}

Amount request_of(const Workload& workload) {
  return amount_of(workload.declared.resources, kMemory);
}

void set_request(Workload& workload, Amount request) {
  workload.declared.resources[kMemory] = request;
  if (request.is_zero()) workload.declared.resources.erase(kMemory);
}

// Divides `spare` among the workloads that allot did not start, by their usage above their request.
void share_out(Amount spare, std::span<Workload> workloads) {
  const auto weight = [](const Workload& one) {
    return one.declared.token.empty() ? amount_of(one.usage, kMemory) - request_of(one) + Amount{1}
                                      : Amount{};
  };
  Amount weights;
  for (const Workload& one : workloads) weights += weight(one);
  for (Workload& one : workloads) {
    const Amount own = weight(one);
    // The last one takes what rounding has left, so that the sum does not change with usage.
    const Amount share = own == weights && !own.is_zero()
                             ? spare
                             : share_of(spare, own, weights).rounded_down_to(1_MiB);
    spare = spare - share;
    weights = weights - own;
    set_request(one, request_of(one) + share);
  }
}

void collect(CgroupNode& node, bool shares_protection, std::vector<Workload>& found) {
  if (node.workload) return found.push_back(std::move(*node.workload));
  const std::size_t first = found.size();
  for (CgroupNode& child : node.children) {
    collect(child, shares_protection, found);
    node.unreadable_requests += child.unreadable_requests;
  }
  // Workloads that could not be read keep their part, so the others divide only the rest.
  node.protection = node.protection - node.unreadable_requests;
  const std::span below = std::span(found).subspan(first);
  Amount requested;
  for (Workload& one : below) {
    if (node.is_user_manager) set_request(one, std::min(request_of(one), node.protection));
    requested += request_of(one);
  }
  if (node.protection > requested && shares_protection) {
    share_out(node.protection - requested, below);
  } else if (node.protection < requested && node.is_user_manager) {
    for (Workload& one : below)
      set_request(one, share_of(node.protection, request_of(one), requested));
  }
}

}  // namespace

Amount count_pinned_cache(CgroupNode& slice, bool shares_protection) {
  Amount pinned;
  for (CgroupNode& child : slice.children) {
    if (!child.min.is_zero()) pinned += pin(child, child.min, shares_protection);
  }
  return pinned;
}

std::vector<Workload> workloads_with_requests(CgroupNode slice, bool shares_protection) {
  std::vector<Workload> found;
  for (CgroupNode& child : slice.children) collect(child, shares_protection, found);
  return found;
}

}  // namespace allot::agent
