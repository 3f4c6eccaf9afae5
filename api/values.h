#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lib/text/duration.h"

// Parsers and checks for single values. Each throws if the text is not valid.
namespace allot::api {

bool parse_switch(std::string_view text);

// Parses the grace period of an eviction: seconds, as kubelet writes it, or a duration.
Duration parse_stop_grace(std::string_view text);

// Parses enforceNodeAllocatable, which takes kubelet's values. "none" gives the empty set.
std::set<std::string> parse_enforcement(std::string_view text);

// A unit's cgroup: "/system" and "system.slice" both give "/system.slice". "" stays "".
std::string parse_unit_cgroup(std::string_view text);

std::string parse_workload_slice(std::string_view text);
std::string parse_node_name(std::string_view text);
// Refuses a name that is not safe in a unit's name or a path.
void check_workload_name(std::string_view name);
inline constexpr std::int64_t kMostReplicas = 1'000'000;
// Refuses more than kMostReplicas.
void check_replicas(std::int64_t replicas);
std::string parse_label_name(std::string_view text);
std::string parse_label_value(std::string_view text);
// Makes a relative path absolute. "" stays "", which turns the setting off.
std::string parse_path(std::string_view text);
// Keeps an http or https URL as it is, and makes a path or a file:// URL an absolute path. Other
// URLs are refused. "" stays "".
std::string parse_file_or_url(std::string_view text);
// Parses an IP address and a port, such as "127.0.0.1:9810" or "[::1]:9810". "localhost" becomes
// 127.0.0.1, and other names are refused. "" stays "".
std::string parse_address(std::string_view text);
// Parses a list of hosts with ports, such as "hub1:7443, 10.0.0.2:7443". "" gives an empty list.
std::vector<std::string> parse_hosts(std::string_view text);
std::string parse_user_name(std::string_view text);
// Checks the first word of a replica's command: it must be an absolute path or a plain name.
void check_program(std::string_view text);
std::string parse_resource_prefix(std::string_view text);

}  // namespace allot::api
