#pragma once

#include <map>
#include <string>
#include <string_view>

#include "resources/amount.h"

namespace allot::inline resources {

inline constexpr const char* kCpu = "cpu";
inline constexpr const char* kMemory = "memory";
inline constexpr const char* kStorage = "ephemeral-storage";
inline constexpr const char* kPid = "pid";
inline constexpr const char* kPods = "pods";

// Amounts by resource name.
using Resources = std::map<std::string, Amount>;

// An absent resource counts as `otherwise`.
Amount amount_of(const Resources& resources, const std::string& name, Amount otherwise = Amount{});
void add_to(Resources& total, const Resources& more);

bool is_hugepages(std::string_view name);
bool is_extended(std::string_view name);
std::string hugepages_name(Amount page_size);
Amount hugepage_total(const Resources& resources);

// The canonical spelling of a resource name. Refuses an unknown one, with the nearest match.
std::string parse_resource_name(std::string_view text);

// Parses a quantity into the named resource's unit: millicores, bytes or a count.
Amount parse_amount(std::string_view name, std::string_view text);

// Formats an amount as an exact, canonical quantity, such as "14500m" or "29196Mi".
std::string format_amount(std::string_view name, Amount amount);

// Formats an amount for display. Bytes are rounded, such as to "28.51Gi", and the rest are exact.
std::string format_rounded(std::string_view name, Amount amount);

// Parses a list such as "cpu=1,memory=1Gi". Spaces and a trailing comma are allowed.
Resources parse_resources(std::string_view text);
std::string format_resources(const Resources& resources);

// Refuses a limit that is below its request or that nothing could enforce.
void check_limits(const Resources& requests, const Resources& limits);

}  // namespace allot::inline resources
