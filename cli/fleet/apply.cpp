#include "api/values.h"
#include "cli/commands.h"
#include "cli/fleet/changes.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/kinds.h"
#include "cli/fleet/source_files.h"
#include "cli/output.h"
#include "cluster/offline/offline.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

int apply(const Arguments& arguments) {
  output_format(arguments);
  api::ApplyRequest request;
  for (api::ManifestFile& source : read_source_files(arguments, api::kLargestApply)) {
    api::ApplyRequest::File& file = *request.add_files();
    file.set_name(printable(source.name, source.name.size()));
    file.set_text(std::move(source.text));
  }
  request.set_dry_run(arguments.has("dry-run"));
  request.set_resume(arguments.has("resume"));
  print_changes(arguments, HubClient{arguments}.call(&HubStub::Apply, request));
  return 0;
}

std::vector<Selection> selections_of(const Arguments& arguments) {
  if (!arguments.has("filename")) return {parse_selection(arguments.operands())};
  const auto documents = cluster::list_documents(read_source_files(arguments, api::kLargestApply));
  std::vector<Selection> selections;
  for (const FleetKind& kind : all_kinds()) {
    Selection selection{kind, {}};
    for (const auto& [document_kind, name] : documents) {
      if (document_kind == kind.document) selection.names.push_back(name);
    }
    if (!selection.names.empty()) selections.push_back(std::move(selection));
  }
  return selections;
}

int erase(const Arguments& arguments) {
  output_format(arguments);
  const std::vector<Selection> selections = selections_of(arguments);
  if (selections.empty() || selections[0].names.empty())
    throw bad_input("name what to delete, as in 'allot delete workload web'");
  const HubClient hub{arguments};
  api::Changes all;
  try {
    for (const Selection& selection : selections) {
      api::Names names = names_of(selection.names);
      names.set_kind(std::string(selection.kind.name));
      all.MergeFrom(hub.call(&HubStub::Delete, names));
    }
  } catch (const Error&) {
    if (!all.items().empty()) print_changes(arguments, all);
    throw;
  }
  print_changes(arguments, all);
  return 0;
}

int scale(const Arguments& arguments) {
  output_format(arguments);
  std::vector<std::string> words = arguments.operands();
  if (words.size() == 1 && words[0].find('/') == std::string::npos)
    words.insert(words.begin(), "workload");
  const auto text = arguments.last("replicas");
  if (words.empty() || !text) throw bad_input("write it like 'allot scale web --replicas 3'");
  const Selection selection = parse_selection(words);
  if (selection.kind.name != "workload" || selection.names.size() != 1)
    throw bad_input("name one workload");
  const auto replicas = to_number<std::int64_t>(*text);
  if (!replicas || *replicas < 0)
    throw bad_input("--replicas: {} is not a count of 0 or more", quote(*text));
  at_place("--replicas", [&] { api::check_replicas(*replicas); });
  api::ScaleRequest request;
  request.set_name(names_of(selection.names).names(0));
  request.set_replicas(*replicas);
  print_changes(arguments, HubClient{arguments}.call(&HubStub::Scale, request));
  return 0;
}

}  // namespace

Command apply_command() {
  return {{"allot apply", "[FILE]", "Store documents in the hub, all of them or none.",
           with_hub_flags({filename_flag(),
                           {"dry-run", "",
                            "only check them, and show each node's allocatable before and after"},
                           {"resume", "", "start their halted rollouts again"},
                           output_flag()})},
          apply};
}

Command delete_command() {
  return {
      {"allot delete", "KIND NAME", "Delete a document, shut a node out, or revoke a credential.",
       with_hub_flags({filename_flag(), output_flag()})},
      erase};
}

Command scale_command() {
  return {{"allot scale", "NAME", "Change a workload's count of replicas.",
           with_hub_flags({{"replicas", "N", "the new count"}, output_flag()})},
          scale};
}

}  // namespace allot::cli
