#include "cli/fleet/changes.h"

#include "api/json.h"
#include "cli/fleet/tables.h"
#include "cli/output.h"
#include "lib/errors/error.h"

namespace allot::cli {
namespace {

std::string previews_text(const api::Changes& changes) {
  Table table;
  table.add({"NODE", "ALLOCATABLE", "BEFORE", "AFTER", ""});
  for (const auto& node : changes.nodes()) {
    const auto in = [](const api::Quantities& amounts, const std::string& resource) {
      return amounts.contains(resource) ? amounts.at(resource) : "-";
    };
    api::Quantities resources = node.before();
    resources.insert(node.after().begin(), node.after().end());
    std::string name = node.name();
    std::string problem = node.problem();
    for (const auto& [resource, quantity] : api::sorted(resources)) {
      const bool changes_here =
          !node.after().empty() && in(node.before(), resource) != in(node.after(), resource);
      if (!changes_here && resource != kCpu && resource != kMemory) continue;
      const auto shown = [&of = resource](const api::Quantities& amounts) {
        return amounts.contains(of) ? rounded(of, amounts.at(of)) : "-";
      };
      table.add({std::exchange(name, ""), resource, shown(node.before()), shown(node.after()),
                 std::exchange(problem, "")});
    }
    if (!name.empty()) table.add({name, "", "", "", problem});
  }
  return "\n" + table.text();
}

}  // namespace

void print_changes(const Arguments& arguments, const api::Changes& changes) {
  if (output_format(arguments) == "json") {
    fmt::print("{}", api::to_json(changes));
    return;
  }
  for (const auto& change : changes.items()) {
    fmt::print("{}/{} {}{}{}{}\n", change.kind(), change.name(), change.result(),
               change.note().empty() ? "" : "; ", change.note(),
               arguments.has("dry-run") ? " (dry run)" : "");
  }
  if (!changes.nodes().empty()) fmt::print("{}", previews_text(changes));
}

}  // namespace allot::cli
