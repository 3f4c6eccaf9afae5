#include <sys/stat.h>

#include "agent/offline/offline.h"
#include "api/json.h"
#include "api/values.h"
#include "cli/agent_client.h"
#include "cli/commands.h"
#include "cli/fleet/hub_client.h"
#include "cli/fleet/tables.h"
#include "cli/output.h"
#include "lib/files/files.h"
#include "lib/tls/certificates.h"
#include "lib/tls/join_token.h"

namespace allot::cli {
namespace {

constexpr std::size_t kLargestTokenFile = 4096;
constexpr Duration kJoinTimeout = std::chrono::seconds{90};

// Prints to stdout. If stdout is a regular file, it first makes that file owner-only.
void print_secret(const std::string& text) {
  if (struct stat out{}; ::fstat(STDOUT_FILENO, &out) == 0 && S_ISREG(out.st_mode)) {
    ::fchmod(STDOUT_FILENO, 0600);
  }
  fmt::print("{}", text);
}

int create_token(const Arguments& arguments) {
  api::TokenRequest request;
  if (const auto ttl = arguments.last("ttl")) {
    at_place("--ttl", [&] { return parse_duration(*ttl); });
    request.set_ttl(*ttl);
  }
  for (const std::string& text : arguments.all("labels")) {
    const api::Labels labels = agent::parse_node_labels(text, "--labels");
    request.mutable_labels()->insert(labels.begin(), labels.end());
  }
  const bool json = output_format(arguments) == "json";
  const auto token = HubClient{arguments}.call(&HubStub::CreateToken, request);
  print_secret(json ? api::to_json(token) : token.text() + "\n");
  return 0;
}

int create_context(const Arguments& arguments) {
  const auto tenant = arguments.last("tenant");
  if (!tenant)
    throw bad_input("name the tenant with --tenant; an administrator's context is admin.conf");
  const HubClient hub{arguments};
  api::Context context = hub.context();
  context.set_key(new_key());
  api::SigningRequest request;
  request.set_text(signing_request(context.key()));
  request.set_tenant(parse_fleet_name(*tenant));
  context.set_certificate(hub.call(&HubStub::CreateContext, request).text());
  if (const auto hubs = arguments.last("hub")) {
    const auto addresses = api::parse_hosts(*hubs);
    context.mutable_hubs()->Assign(addresses.begin(), addresses.end());
  }
  print_secret(api::to_json(context));
  return 0;
}

// Runs the subcommands create, list and revoke, which `allot token` and `allot context` share.
int run_credential_command(const Arguments& arguments, const std::string& kind,
                           UnaryMethod<HubStub, api::Names, api::GrantList> list_method,
                           int (*create)(const Arguments&)) {
  const std::vector<std::string>& words = arguments.operands();
  const bool json = output_format(arguments) == "json";
  if (words.size() == 1 && words[0] == "create") return create(arguments);
  if (words.size() == 1 && words[0] == "list") {
    const auto list = HubClient{arguments}.call(list_method, names_of({}));
    fmt::print("{}", json ? api::to_json(list) : table_of(list));
    return 0;
  }
  if (words.size() != 2 || words[0] != "revoke") {
    throw bad_input("write 'allot {0} create', 'allot {0} list' or 'allot {0} revoke NAME'", kind);
  }
  api::Names names = names_of(
      {words[1].find('.') == std::string::npos ? words[1] : JoinToken::parse(words[1]).id});
  names.set_kind(kind);
  print_changes(arguments, HubClient{arguments}.call(&HubStub::Delete, names));
  return 0;
}

int join(const Arguments& arguments) {
  const auto path = arguments.last("token-file");
  if (arguments.operands().empty() || !path)
    throw bad_input("write it like 'allot join hub:7443 --token-file FILE'");
  api::HubInvitation invitation;
  for (const std::string& hub : arguments.operands()) invitation.mutable_hubs()->append(hub + ",");
  api::parse_hosts(invitation.hubs());
  const std::string text =
      *path == "-" ? read_all(Descriptor{::dup(STDIN_FILENO)}, "stdin", kLargestTokenFile)
                   : read_file(*path, kLargestTokenFile);
  invitation.set_token(at_place(*path, [&] { return JoinToken::parse(text).text(); }));
  const AgentClient agent{arguments};
  const DelayedNotice notice{"joining"};
  agent.call(&AgentStub::Join, invitation, kJoinTimeout);
  // Wait for the first bundle from the hub, so that the user's next command finds the node Ready.
  api::NodeStatus status;
  agent.connect(kJoinTimeout).stream(&AgentStub::WatchStatus, {}, [&](const auto& latest) {
    status = latest;
    return !api::is_true(status, kHubConnected) || status.bundle().serial() == 0;
  });
  fmt::print("{} has joined\n", status.name());
  return 0;
}

int leave(const Arguments& arguments) {
  AgentClient{arguments}.call(&AgentStub::Leave);
  fmt::print("this node has left; free its name with 'allot delete node' on the hub\n");
  return 0;
}

}  // namespace

Command token_command() {
  return {{"allot token", "create | list | revoke NAME",
           "Make, list or revoke the tokens with which nodes join.",
           with_hub_flags({{"ttl", "24h", "how long it lets nodes join"},
                           {"labels", "zone=a,size=large",
                            "the labels that those nodes get, in place of their own"},
                           output_flag()})},
          [](const Arguments& arguments) {
            return run_credential_command(arguments, "token", &HubStub::GetTokens, create_token);
          }};
}

Command context_command() {
  return {{"allot context", "create | list | revoke NAME",
           "Make, list or revoke credentials for one tenant.",
           with_hub_flags(
               {{"tenant", "NAME", "whose workloads they may see and change"}, output_flag()})},
          [](const Arguments& arguments) {
            return run_credential_command(arguments, "context", &HubStub::GetContexts,
                                          create_context);
          }};
}

Command join_command() {
  return {{"allot join",
           "HOST:PORT",
           "Join this node to a hub.",
           {{"token-file", "FILE", "what 'allot token create' printed, or - for stdin"},
            api::run_dir_flag()}},
          join};
}

Command leave_command() {
  return {{"allot leave",
           "",
           "Forget the hub, stop its replicas and drop its settings.",
           {api::run_dir_flag()}},
          leave};
}

}  // namespace allot::cli
