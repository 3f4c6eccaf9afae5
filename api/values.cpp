#include "api/values.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::api {
namespace {

constexpr std::size_t kLongestName = 253;
constexpr std::size_t kLongestLabelValue = 63;

}  // namespace

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  throw bad_input("{} is neither true nor false; write one of those", quote(text));
}

Duration parse_stop_grace(std::string_view text) {
  // In kubelet, a negative number means "use the pod's grace period". allot has no pods, so it uses
  // a pod's default.
  constexpr std::chrono::seconds kPodDefault{30};
  const auto seconds = to_number<std::int32_t>(text);
  if (!seconds) return parse_duration(text);
  return *seconds < 0 ? kPodDefault : std::chrono::seconds{*seconds};
}

std::set<std::string> parse_enforcement(std::string_view text) {
  static constexpr std::array<std::string_view, 6> kValues{"pods",
                                                           "none",
                                                           "system-reserved",
                                                           "kube-reserved",
                                                           "system-reserved-compressible",
                                                           "kube-reserved-compressible"};
  std::set<std::string> values;
  for (const std::string_view value : split(text, ",")) {
    if (std::ranges::count(kValues, value) == 0) {
      throw bad_input("cannot enforce {}; {}", quote(value), did_you_mean(value, kValues));
    }
    values.emplace(value);
  }
  if (values.erase("none") > 0 && !values.empty()) {
    throw bad_input("\"none\" must stand alone in {}; drop it or the others", quote(text));
  }
  return values;
}

std::string parse_unit_cgroup(std::string_view text) {
  const auto refusal = [&] {
    return bad_input("{} is not a unit's cgroup; write one like /system.slice", quote(text));
  };
  std::string path;
  std::string parent;
  for (const std::string_view part : split(text, "/")) {
    if (!is_word(part, "-_.@:\\") || part.starts_with('.')) throw refusal();
    if (part.ends_with(".slice") || part.ends_with(".service") || part.ends_with(".scope")) {
      parent = part.substr(0, part.rfind('.'));
      path.append("/").append(part);
    } else {
      // kubelet's systemd driver turns /a/b into /a.slice/a-b.slice.
      parent.append(parent.empty() ? "" : "-").append(part);
      path += fmt::format("/{}.slice", parent);
    }
    if (path.size() > kLongestName) throw refusal();
  }
  return path;
}

std::string parse_workload_slice(std::string_view text) {
  const std::string_view stem = text.ends_with(".slice") ? text.substr(0, text.rfind('.')) : text;
  if (stem == "-" || stem == "system" || stem.starts_with("system-")) {
    throw bad_input("{} holds the system itself; name another slice, such as allot.slice",
                    quote(text));
  }
  if (!is_word(stem, "-_") || stem.starts_with('-') || stem.ends_with('-') ||
      stem.find("--") != std::string_view::npos || stem.size() > kLongestLabelValue) {
    throw bad_input("{} is not a slice's name; write one like machine.slice", quote(text));
  }
  return fmt::format("{}.slice", stem);
}

std::string parse_node_name(std::string_view text) {
  if (!is_word(text, "-._") || text.size() > kLongestName) {
    throw bad_input("{} is not a node name; use up to {} letters, digits, dashes and dots",
                    quote(text), kLongestName);
  }
  return lower_case(text);
}

void check_workload_name(std::string_view name) {
  if (!is_name(name, kLongestLabelValue)) {
    throw bad_input(
        "{} is not a workload name; use up to {} letters, digits and - _ . , starting "
        "with a letter or digit",
        quote(name), kLongestLabelValue);
  }
}

void check_replicas(std::int64_t replicas) {
  if (replicas > kMostReplicas) {
    throw bad_input("{} is more than the limit of {} replicas", replicas, kMostReplicas);
  }
}

std::string parse_label_name(std::string_view text) {
  if (!is_word(text, "-._/") || text.size() > kLongestName) {
    throw bad_input("{} is not a label name; use up to {} letters, digits and - . _ /", quote(text),
                    kLongestName);
  }
  return std::string(text);
}

std::string parse_path(std::string_view text) {
  return text.empty() ? "" : std::filesystem::absolute(text).lexically_normal().string();
}

std::string parse_file_or_url(std::string_view text) {
  constexpr std::string_view kFileScheme = "file://";
  if (text.starts_with("http://") || text.starts_with("https://")) return std::string(text);
  if (text.starts_with(kFileScheme)) return parse_path(text.substr(kFileScheme.size()));
  if (text.substr(0, text.find('/')).find(':') == std::string_view::npos) return parse_path(text);
  throw bad_input("give a path, or a URL that starts with http:// or https://");
}

std::string parse_address(std::string_view text) {
  if (text.empty()) return "";
  const std::size_t colon = std::min(text.rfind(':'), text.size() - 1);
  std::string host{text.substr(0, colon)};
  const int port = to_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  if (host == "localhost") host = "127.0.0.1";
  const bool six = host.starts_with('[') && host.ends_with(']');
  const std::string bare = six ? host.substr(1, host.size() - 2) : host;
  in6_addr address{};
  if (port == 0 || ::inet_pton(six ? AF_INET6 : AF_INET, bare.c_str(), &address) != 1) {
    throw bad_input("{} is not an IP address and a port; write one like 127.0.0.1:9810",
                    quote(text));
  }
  return fmt::format("{}:{}", host, port);
}

std::vector<std::string> parse_hosts(std::string_view text) {
  std::vector<std::string> hosts;
  for (const std::string_view one : split(text, ",")) {
    const std::size_t colon = std::min(one.rfind(':'), one.size() - 1);
    if (one.starts_with('[')) {
      hosts.push_back(parse_address(one));
    } else if (is_word(one.substr(0, colon), "-._") && one.size() <= kLongestName &&
               one[colon] == ':' && to_number<std::uint16_t>(one.substr(colon + 1)) > 0) {
      hosts.emplace_back(one);
    } else {
      throw bad_input("{} is not a host and a port; write one like hub.example.com:7443",
                      quote(one));
    }
  }
  return hosts;
}

std::string parse_user_name(std::string_view text) {
  constexpr std::size_t kLongestUser = 32;
  if (!is_word(text, "-._") || text.starts_with('-') || text.size() > kLongestUser) {
    throw bad_input("{} is not a user's name; write one like www-data", quote(text));
  }
  return std::string(text);
}

void check_program(std::string_view text) {
  // In ExecStart=, a prefix such as "+" or "!" would run the program with full privileges.
  const bool is_plain = is_word(text, "-_.+") && is_word(text.substr(0, 1), "_");
  if (text.starts_with('/') ? !text.ends_with('/') : is_plain) return;
  throw bad_input(
      "{} is not a program; begin with an absolute path or a plain name, and give each argument as "
      "an item of its own",
      quote(text));
}

std::string parse_resource_prefix(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  const auto is_label = [](std::string_view part) {
    return is_word(part, "-") && !part.starts_with('-') && !part.ends_with('-');
  };
  if (!is_word(text, "-.") || !std::ranges::all_of(split(text, "."), is_label) ||
      text.starts_with('.') || text.ends_with('.') || text.ends_with("kubernetes.io") ||
      text.size() > kLongestLabelValue) {
    throw bad_input("{} is not a domain outside kubernetes.io; write one like example.com",
                    quote(text));
  }
  return lower_case(text);
}

std::string parse_label_value(std::string_view text) {
  if (!text.empty() && (!is_word(text, "-._") || text.size() > kLongestLabelValue)) {
    throw bad_input("{} is not a label value; use up to {} letters, digits and - . _", quote(text),
                    kLongestLabelValue);
  }
  return std::string(text);
}

}  // namespace allot::api
