#include "agent/workloads/requests.h"

#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "systemd/unit_files.h"

namespace allot::agent {
namespace {

constexpr std::string_view kUnitPrefix = "allot-run-";
constexpr std::string_view kDescriptionPrefix = "allot run:";

Requests parse_requests(std::string_view fields) {
  Requests declared;
  for (const std::string_view field : split(fields, " ")) {
    const auto [name, value] = cut(field, '=').value_or(std::pair{field, ""});
    if (name == "requests") declared.resources = parse_resources(value);
    if (name == "priority") declared.priority = to_number<std::int32_t>(value).value_or(0);
    if (name == "token" && is_word(value, "")) declared.token = value;
    if (name == "replica") declared.replica_hash = to_number<std::uint64_t>(value).value_or(0);
    if (name == "storage-limit") declared.storage_limit = parse_amount(kStorage, value);
  }
  return declared;
}

}  // namespace

Requests make_requests(Resources requests, const Resources& limits, std::int32_t priority) {
  check_limits(requests, limits);
  std::erase_if(requests, [](const auto& entry) { return entry.second.is_zero(); });
  Requests declared{std::move(requests), priority};
  if (limits.contains(kStorage)) declared.storage_limit = limits.at(kStorage);
  return declared;
}

std::string describe_requests(const Requests& declared) {
  std::string text =
      fmt::format("{} requests={} priority={} token={}", kDescriptionPrefix,
                  format_resources(declared.resources), declared.priority, declared.token);
  if (declared.storage_limit) {
    text += " storage-limit=" + format_amount(kStorage, *declared.storage_limit);
  }
  if (declared.replica_hash != 0) text += fmt::format(" replica={}", declared.replica_hash);
  return text;
}

std::optional<Requests> read_requests(const std::string& root, std::string_view unit) {
  if (!unit.starts_with(kUnitPrefix)) return std::nullopt;
  const auto text = read_if_present(systemd::transient_unit_file(root, unit));
  if (!text) return std::nullopt;
  for (const auto& [key, value] : systemd::parse_unit_file(*text, "Unit")) {
    if (key != "Description" || !value.starts_with(kDescriptionPrefix)) continue;
    try {
      return parse_requests(std::string_view(value).substr(kDescriptionPrefix.size()));
    } catch (const Error&) {
      break;  // Not written by allot, so an ordinary unit.
    }
  }
  return std::nullopt;
}

std::string run_unit(std::string_view name, std::string_view type) {
  api::check_workload_name(name);
  return fmt::format("{}{}.{}", kUnitPrefix, name, type);
}

std::string workload_name(std::string_view unit) {
  if (!unit.starts_with(kUnitPrefix)) return std::string(unit);
  return std::string(unit.substr(kUnitPrefix.size(), unit.rfind('.') - kUnitPrefix.size()));
}

}  // namespace allot::agent
