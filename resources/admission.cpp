#include "resources/admission.h"

namespace allot::inline resources {
namespace {

// The requests that exceed what is free. Every workload also takes one of "pods".
Resources unmet_requests(const Availability& node, Resources requests) {
  requests[kPods] = Amount{1};
  std::erase_if(requests, [&](const auto& request) {
    return request.second <= free_amount(node.allocatable, node.requested, request.first);
  });
  return requests;
}

}  // namespace

std::string describe_unowned(Amount memory, const std::string& holder) {
  return fmt::format("{} of memory belongs to no running workload{}{}",
                     format_rounded(kMemory, memory), holder.empty() ? "" : "; ", holder);
}

Amount free_amount(const Resources& allocatable, const Resources& requested,
                   const std::string& name) {
  const Amount unlisted = name == kPods ? Amount::unlimited() : Amount{};
  return amount_of(allocatable, name, unlisted) - amount_of(requested, name);
}

std::optional<std::string> closed_reason(const Resources& allocatable, const Pressures& pressures,
                                         const Resources& requests, std::int32_t priority) {
  // Every process needs some of these, whatever it requests.
  for (const char* name : {kCpu, kMemory, kPid}) {
    if (amount_of(allocatable, name, Amount::unlimited()).is_zero()) {
      return fmt::format("allocatable {} is zero", name);
    }
  }
  if (priority >= kCriticalPriority) return std::nullopt;
  for (const ConditionType pressure : pressures) {
    if (pressure != kMemoryPressure) return fmt::format("the node has {}", pressure.name);
    if (amount_of(requests, kMemory).is_zero()) {
      return "the node has MemoryPressure, and takes only work that requests memory; add a "
             "request, or wait until it passes";
    }
  }
  return std::nullopt;
}

std::optional<std::string> admission_refusal(const Availability& node, const Resources& requests,
                                             std::int32_t priority) {
  std::string text;
  for (const auto& [name, request] : unmet_requests(node, requests)) {
    const Amount allocatable = amount_of(node.allocatable, name);
    const Amount requested = amount_of(node.requested, name);
    const Amount unowned = name == kMemory ? node.unowned_memory : Amount{};
    const auto show = [&resource = name](Amount amount) {
      return format_rounded(resource, amount);
    };
    text += fmt::format("{}{} is short by {}: {} wanted, {} free ({} allocatable, {} requested)",
                        text.empty() ? "" : "; ", name, show(request + requested - allocatable),
                        show(request), show(allocatable - requested), show(allocatable),
                        show(requested - unowned));
    if (!unowned.is_zero()) text += ", and " + describe_unowned(unowned, node.unowned_holder);
  }
  return text.empty() ? closed_reason(node.allocatable, node.pressures, requests, priority) : text;
}

std::set<std::string> short_resources(const Availability& node, const Resources& requests,
                                      std::int32_t priority) {
  std::set<std::string> names;
  if (admission_refusal(node.emptied(), requests, priority)) return names;
  for (const auto& [name, request] : unmet_requests(node, requests)) names.insert(name);
  return names;
}

}  // namespace allot::inline resources
