#include "cluster/server/options.h"

#include <sys/utsname.h>

#include "api/agent_paths.h"
#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/log/log.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

using namespace std::chrono_literals;

constexpr const char* kDefaultListen = "127.0.0.1:7443";

template <typename Parse>
auto read_flag(const Arguments& arguments, const std::string& flag, const std::string& otherwise,
               const Parse& parse) {
  return at_place("--" + flag, [&] { return parse(arguments.last(flag).value_or(otherwise)); });
}

std::string one_host(const std::string& text) {
  const auto hosts = api::parse_hosts(text);
  if (hosts.size() != 1) throw bad_input("give one address, such as {}", kDefaultListen);
  return hosts[0];
}

std::string reachable_form(const std::string& listen) {
  if (!listen.starts_with("0.0.0.0:") && !listen.starts_with("[::]:")) return listen;
  utsname host{};
  ::uname(&host);
  return host.nodename + listen.substr(listen.rfind(':'));
}

std::optional<EtcdSettings> read_etcd(const Arguments& arguments) {
  EtcdSettings etcd;
  for (const std::string& list : arguments.all("etcd")) {
    for (std::string_view url : split(list, ",")) {
      if (!url.starts_with("http://") && !url.starts_with("https://")) {
        throw bad_input("--etcd: {} is not a URL; write it like https://etcd1:2379", quote(url));
      }
      etcd.urls.emplace_back(url.substr(0, url.find_last_not_of('/') + 1));
    }
  }
  if (arguments.has("etcd") && etcd.urls.empty()) throw bad_input("--etcd is empty; give a URL");
  for (const auto& [flag, text] :
       {std::pair{"etcd-ca", &etcd.tls.authority}, std::pair{"etcd-cert", &etcd.tls.certificate},
        std::pair{"etcd-key", &etcd.tls.key}}) {
    const auto path = arguments.last(flag);
    if (!path) continue;
    const auto is_secure = [](const std::string& url) { return url.starts_with("https://"); };
    if (etcd.urls.empty() || !std::ranges::all_of(etcd.urls, is_secure)) {
      throw bad_input("--{} needs --etcd with https:// URLs", flag);
    }
    *text = read_file(*path);
  }
  etcd.prefix = arguments.last("etcd-prefix").value_or(etcd.prefix);
  if (!is_word(etcd.prefix, "/-_.")) throw bad_input("--etcd-prefix: write one like /allot");
  return etcd.urls.empty() ? std::nullopt : std::optional{etcd};
}

}  // namespace

Syntax hub_syntax() {
  return {"allot-hub",
          "[backup FILE | restore FILE]",
          "Collects the status of a fleet's nodes, and hands each its settings and replicas.\n"
          "backup works beside running hubs; restore needs them all stopped.",
          {{"data-dir", api::kDefaultHubDir,
            "the folder of admin.conf and, without --etcd, of the state"},
           {"listen", kDefaultListen, "where nodes and the CLI connect"},
           {"advertise", "HOST:PORT", "the address that others use for it, if not that one"},
           {"http", "127.0.0.1:PORT", "serve the read-only page and /metrics here"},
           {"etcd", "URL,URL", "keep the state in etcd, and share it with other hubs"},
           {"etcd-ca", "FILE", "the authority of etcd's certificates"},
           {"etcd-cert", "FILE", "the hub's client certificate for etcd"},
           {"etcd-key", "FILE", "its key"},
           {"etcd-prefix", "/allot", "where in etcd the state goes"},
           {"heartbeat", "10s", "how often nodes speak; after three missed, one is NotReady"},
           {"lost-after", "2m", "how long a node is NotReady before its replicas move"},
           {"certificate-lifetime", "2160h", "of a node's certificate, which is renewed half way"},
           {"force", "", "let restore replace a fleet that is already there"},
           log_level_flag(),
           {"version", "", "print the version"}}};
}

HubOptions read_hub_options(const Arguments& arguments) {
  HubOptions options;
  options.data_dir = read_flag(arguments, "data-dir", api::kDefaultHubDir, api::parse_path);
  if (options.data_dir.empty()) throw bad_input("--data-dir is empty; give a folder");
  options.listen = read_flag(arguments, "listen", kDefaultListen, one_host);
  options.advertise = read_flag(arguments, "advertise", reachable_form(options.listen), one_host);
  options.http = read_flag(arguments, "http", "", api::parse_address);
  options.etcd = read_etcd(arguments);
  for (const auto& [flag, value, least] :
       {std::tuple<const char*, Duration*, Duration>{"heartbeat", &options.timing.heartbeat, 100ms},
        {"lost-after", &options.timing.lost_after, 1s},
        {"certificate-lifetime", &options.certificate_lifetime, 4s}}) {
    if (arguments.has(flag)) *value = read_flag(arguments, flag, "", parse_duration);
    if (*value < least) throw bad_input("--{}: give {} or more", flag, format_duration(least));
  }
  if (options.timing.heartbeat > 10min) throw bad_input("--heartbeat: give 10m or less");
  return options;
}

}  // namespace allot::cluster
