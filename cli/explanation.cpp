#include "cli/explanation.h"

#include "api/json.h"
#include "cli/output.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

constexpr int kBarWidth = 50;

void add_share(const std::string& name, const api::Share& share, Table& table) {
  const auto amount = [&](const std::string& quantity) { return parse_amount(name, quantity); };
  const auto add = [&](const std::string& label, const std::string& quantity,
                       const std::string& source) {
    table.add({"  " + label, fmt::format("{:>9}", rounded(name, quantity)), source});
  };
  table.add({colourise(Colour::kBold, name)});
  add("  capacity", share.capacity().value(), share.capacity().source());
  for (const api::Deduction& deduction : share.deductions()) {
    add("- " + deduction.name(), deduction.amount(), deduction.source());
  }
  if (!share.threshold().source().empty()) {
    add("= limit", share.limit(), "");
    add("- eviction threshold", share.threshold().value(), share.threshold().source());
  }
  const std::string& allocatable = share.allocatable().value();
  std::string note = share.allocatable().source();
  if (rounded(name, allocatable) != allocatable)
    note += (note.empty() ? "exactly " : ", exactly ") + allocatable;
  add("= allocatable", allocatable, note);

  const Amount capacity = amount(share.capacity().value());
  const Amount limit = amount(share.limit());
  if (amount(allocatable) == capacity) return;
  table.add({fmt::format(
      "    {} {}% allocatable",
      bar(capacity,
          {{capacity - limit, 'R'}, {limit - amount(allocatable), 'e'}, {amount(allocatable), '='}},
          kBarWidth),
      amount(allocatable).scaled(100, capacity.count()).count())});
}

std::string thresholds_text(const api::NodeStatus& status) {
  Table table;
  for (const auto& [kind, thresholds] :
       {std::pair{"hard", &status.eviction_hard()}, std::pair{"soft", &status.eviction_soft()}}) {
    for (const auto& [signal, setting] : api::sorted(*thresholds)) {
      table.add({fmt::format("  {}", kind), fmt::format("{}<{}", signal, setting.value()),
                 setting.source()});
    }
  }
  const std::string rows = table.text();
  return fmt::format("\n{}\n{}", colourise(Colour::kBold, "Eviction thresholds"),
                     rows.empty() ? "  none\n" : rows);
}

}  // namespace

std::vector<std::string> resources_in_order(const api::NodeStatus& status) {
  std::vector<std::string> names;
  for (const auto& [name, quantity] : api::sorted(status.capacity())) {
    if (!is_hugepages(name) || quantity != "0") names.push_back(name);
  }
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return name == kCpu ? 0 : name == kMemory ? 1 : name == kStorage ? 2 : name == kPid ? 3 : 4;
  });
  return names;
}

std::string limits_text(const api::NodeStatus& status) {
  Table table;
  for (const api::UnitLimits& unit : status.limits()) {
    std::string label = "  " + unit.unit();
    for (const auto& [property, value] : api::sorted(unit.properties())) {
      const Amount bytes{property.starts_with("Memory") ? to_number<std::int64_t>(value).value_or(0)
                                                        : 0};
      table.add({std::exchange(label, ""), fmt::format("{}={}", property, value),
                 bytes.is_zero() ? "" : format_rounded(kMemory, bytes)});
    }
  }
  if (status.limits().empty()) return "";
  return fmt::format("\n{}\n{}", colourise(Colour::kBold, "Slice properties"), table.text());
}

std::string warnings_text(const api::NodeStatus& status) {
  std::string text;
  for (const std::string& warning : status.warnings()) {
    text += fmt::format("\n{} {}\n", colourise(Colour::kYellow, "warning:"), warning);
  }
  return text;
}

std::string explanation(const api::NodeStatus& status) {
  Table table;
  for (const std::string& name : resources_in_order(status)) {
    table.add({""});
    add_share(name, status.shares().at(name), table);
  }
  const std::string kernel =
      status.kernel_usage() == "0"
          ? ""
          : fmt::format("The kernel itself uses up to {} of memory.\n", status.kernel_usage());
  return fmt::format(
      "Node {}, preset {} ({})\n{}\nR reserved, e room to evict in, = allocatable\n{}{}{}{}",
      status.name(), status.preset().value(), status.preset().source(), table.text(), kernel,
      thresholds_text(status), limits_text(status), warnings_text(status));
}

}  // namespace allot::cli
