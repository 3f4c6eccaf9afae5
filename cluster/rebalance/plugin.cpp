#include "cluster/rebalance/plugin.h"

#include "lib/errors/error.h"

namespace allot::cluster {
namespace {

struct Kind {
  std::string_view name;
  Plugin (*make)(const PluginArguments&);
  bool takes_thresholds;
};

constexpr auto kKinds = std::to_array<Kind>({
    {"RestoreDistribution", restore_distribution, false},
    {"LowNodeUtilization", low_node_utilization, true},
    {"LeaveUnmatchedNodes", leave_unmatched_nodes, false},
});

}  // namespace

Plugin make_plugin(const PluginArguments& arguments) {
  std::vector<std::string_view> names;
  for (const Kind& kind : kKinds) {
    names.push_back(kind.name);
    if (kind.name != arguments.name()) continue;
    if (!kind.takes_thresholds &&
        !(arguments.thresholds().empty() && arguments.target_thresholds().empty())) {
      throw bad_input("{} takes no thresholds; drop them", kind.name);
    }
    return kind.make(arguments);
  }
  throw bad_input("unknown plugin {}; {}", quote(arguments.name()),
                  did_you_mean(arguments.name(), names));
}

}  // namespace allot::cluster
