// The commands that work on documents: apply, delete, scale, and plan, which needs no hub.

#include "api/json.h"
#include "api/values.h"
#include "cli/commands.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/kinds.h"
#include "cli/fleet/tables.h"
#include "cli/output.h"
#include "cluster/offline/offline.h"
#include "lib/command_line/program.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"

namespace allot::cli {
namespace {

std::vector<std::string> files_at(const std::string& path) {
  if (path == "-" || !path_exists(path + "/.")) return {path};
  std::vector<std::string> files;
  for (const std::string& name : list_folder(path)) {
    if (!name.starts_with('.') &&
        (name.ends_with(".yaml") || name.ends_with(".yml") || name.ends_with(".json"))) {
      files.push_back(fmt::format("{}/{}", path, name));
    }
  }
  return files;
}

Flag filename_flag() {
  return {"filename,f", "FILE", "a file of documents, a folder of them, or - for stdin"};
}

// Reads what -f and any operands name: files, the YAML and JSON files in folders, and "-" for
// stdin. Throws if together they exceed `largest` bytes.
std::vector<api::ManifestFile> read_source_files(const Arguments& arguments, std::size_t largest) {
  std::vector<std::string> paths = arguments.all("filename");
  if (paths.empty()) throw bad_input("name the documents with -f FILE");
  paths.insert(paths.end(), arguments.operands().begin(), arguments.operands().end());
  std::vector<api::ManifestFile> files;
  std::size_t size = 0;
  as_bad_input([&] {
    for (const std::string& path : paths) {
      for (const std::string& file : files_at(path)) {
        files.push_back(file == "-"
                            ? api::ManifestFile{"stdin", read_all(Descriptor{::dup(STDIN_FILENO)},
                                                                  "stdin", largest)}
                            : api::ManifestFile{file, read_file(file, largest)});
        if ((size += files.back().text.size() + file.size()) > largest) {
          throw bad_input("the files are larger than the limit of {} MiB", largest >> 20);
        }
      }
    }
  });
  return files;
}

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

std::string plan_text(const api::WorkloadStatusList& plan) {
  if (plan.items().empty()) return "No workloads.\n";
  Table table;
  table.add({"NAME", "PLACED", "PENDING", "NODES", "GROUPS", "REASON"});
  for (const api::WorkloadStatus& one : plan.items()) {
    table.add({one.name(), std::to_string(one.replicas() - one.pending()),
               std::to_string(one.pending()), std::to_string(one.decisions_size()),
               groups_text(one), one.reason()});
  }
  return table.text();
}

int plan(const Arguments& arguments) {
  const bool json = output_format(arguments) == "json";
  const auto [list, places_all, ignores_configs] =
      cluster::plan_offline(read_source_files(arguments, api::kLargestPlan));
  if (ignores_configs) {
    print_progress("NodeConfigs are passed over; each Node's allocatable counts as it is written");
  }

  fmt::print("{}", json ? api::to_json(list) : plan_text(list));
  return places_all ? 0 : exit_code(ErrorKind::kNoRoom);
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

Command plan_command() {
  return {
      {"allot plan",
       "[FILE]",
       "Show where replicas would go, with no hub.\nThe files also hold the nodes, as documents of "
       "kind Node. It exits 75 if any replica is pending.",
       {filename_flag(), output_flag()}},
      plan};
}

}  // namespace allot::cli
