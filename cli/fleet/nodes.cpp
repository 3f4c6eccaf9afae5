#include "api/fields.h"
#include "api/values.h"
#include "cli/commands.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/tables.h"
#include "cli/fleet/waiting.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

// As in kubectl, "node" may come first.
api::NodeEdit edit_of(const char* action, std::vector<std::string> words) {
  if (words.size() > 1 && (words[0] == "node" || words[0] == "nodes")) words.erase(words.begin());
  if (words.empty()) throw bad_input("name the node; see 'allot get nodes'");
  api::NodeEdit edit;
  edit.set_action(action);
  for (const std::string& word : words) {
    edit.add_names(
        api::parse_node_name(word.starts_with("node/") ? word.substr(word.find('/') + 1) : word));
  }
  return edit;
}

int send(const Arguments& arguments, const api::NodeEdit& edit) {
  output_format(arguments);
  print_changes(arguments, HubClient{arguments}.call(&HubStub::EditNodes, edit));
  return 0;
}

int label(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands();
  const auto first = std::ranges::find_if(words, [](const std::string& word) {
    return word.ends_with('-') || word.find('=') != std::string::npos;
  });
  if (first == words.end())
    throw bad_input("write it like 'allot label n1 zone=a', or zone- to remove one");
  api::NodeEdit edit = edit_of("label", {words.begin(), first});
  for (const std::string& word : std::span{first, words.end()}) {
    for (const std::string_view one : split(word, ",")) {
      if (const auto pair = cut(one, '=')) {
        (*edit.mutable_labels())[api::parse_label_name(pair->first)] =
            api::parse_label_value(pair->second);
      } else if (one.ends_with('-')) {
        edit.add_removed_labels(api::parse_label_name(one.substr(0, one.size() - 1)));
      } else {
        throw bad_input("{} is not a label; write name=value, or name- to remove one", quote(one));
      }
    }
  }
  return send(arguments, edit);
}

int drain(const Arguments& arguments) {
  output_format(arguments);
  const Duration timeout = timeout_of(arguments);
  const api::NodeEdit edit = edit_of("drain", arguments.operands());
  const api::Names names = names_of({edit.names().begin(), edit.names().end()});
  const HubClient hub{arguments};
  std::set<std::string> moved;
  for (const auto nodes = hub.call(&HubStub::GetNodes, names); const auto& node : nodes.items()) {
    for (const api::Workload& workload : node.workloads()) moved.insert(workload.name());
  }
  auto changes = hub.call(&HubStub::EditNodes, edit);
  wait_until_done(timeout, [&]() -> std::string {
    for (const auto nodes = hub.call(&HubStub::GetNodes, names); const auto& node : nodes.items()) {
      if (!node.draining()) throw failure("{} has been uncordoned", node.name());
      if (!node.workloads().empty())
        return fmt::format("the replacement of {} to be ready", node.workloads(0).name());
      if (api::is_true(node, kReady) && !node.bundle().current())
        return "the replicas to stop on " + node.name();
    }
    return "";
  });
  for (auto& change : *changes.mutable_items()) change.set_result("drained");
  print_changes(arguments, changes);
  for (const auto all = hub.call(&HubStub::GetWorkloads, names_of({}));
       const auto& one : all.items()) {
    if (one.pending() == 0 || !moved.contains(one.name())) continue;
    print_progress(fmt::format("{} has {} pending: {}", one.name(), one.pending(), one.reason()));
  }
  return 0;
}

}  // namespace

Command cordon_command() {
  return {{"allot cordon", "NODE", "Place no more replicas on a node.",
           with_hub_flags({output_flag()})},
          [](const Arguments& arguments) {
            return send(arguments, edit_of("cordon", arguments.operands()));
          }};
}

Command uncordon_command() {
  return {{"allot uncordon", "NODE", "Undo cordon and drain.", with_hub_flags({output_flag()})},
          [](const Arguments& arguments) {
            return send(arguments, edit_of("uncordon", arguments.operands()));
          }};
}

Command drain_command() {
  return {
      {"allot drain", "NODE",
       "Cordon a node and move its replicas away.\nEach replacement is ready first. A replica that "
       "fits nowhere else is stopped, and is pending.",
       with_hub_flags({timeout_flag(), output_flag()})},
      drain};
}

Command label_command() {
  return {{"allot label", "NODE NAME=VALUE|NAME-", "Set or remove a node's labels.",
           with_hub_flags({output_flag()})},
          label};
}

}  // namespace allot::cli
