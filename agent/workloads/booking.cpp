#include "agent/workloads/booking.h"

#include "errors/error.h"
#include "files/files.h"
#include "systemd/unit_files.h"
#include "text/words.h"

namespace allot {
namespace {

constexpr std::string_view kUnitPrefix = "allot-run-";
constexpr std::string_view kDescriptionPrefix = "allot run:";
constexpr std::size_t kLongestName = 63;

Booking parse_booking(std::string_view fields) {
  Booking booking;
  for (const std::string_view field : split(fields, " ")) {
    const auto [name, value] = cut(field, '=').value_or(std::pair{field, ""});
    if (name == "requests") booking.requests = parse_resources(value);
    if (name == "priority") booking.priority = to_number<std::int32_t>(value).value_or(0);
    if (name == "token" && is_word(value, "")) booking.token = value;
    if (name == "replica") booking.replica_hash = to_number<std::uint64_t>(value).value_or(0);
    if (name == "storage-limit") booking.storage_limit = parse_amount(kStorage, value);
  }
  return booking;
}

}  // namespace

Booking make_booking(Resources requests, const Resources& limits, std::int32_t priority) {
  check_limits(requests, limits);
  std::erase_if(requests, [](const auto& entry) { return entry.second.is_zero(); });
  Booking booking{std::move(requests), priority};
  if (limits.contains(kStorage)) booking.storage_limit = limits.at(kStorage);
  return booking;
}

std::string describe_booking(const Booking& booking) {
  std::string text =
      fmt::format("{} requests={} priority={} token={}", kDescriptionPrefix,
                  format_resources(booking.requests), booking.priority, booking.token);
  if (booking.storage_limit) {
    text += " storage-limit=" + format_amount(kStorage, *booking.storage_limit);
  }
  if (booking.replica_hash != 0) text += fmt::format(" replica={}", booking.replica_hash);
  return text;
}

std::optional<Booking> read_booking(const std::string& root, std::string_view unit) {
  if (!unit.starts_with(kUnitPrefix)) return std::nullopt;
  const auto text = read_if_present(transient_unit_file(root, unit));
  if (!text) return std::nullopt;
  for (const auto& [key, value] : parse_unit_file(*text)) {
    if (key != "Description" || !value.starts_with(kDescriptionPrefix)) continue;
    try {
      return parse_booking(std::string_view(value).substr(kDescriptionPrefix.size()));
    } catch (const Error&) {
      break;  // Not written by allot, so an ordinary unit.
    }
  }
  return std::nullopt;
}

void check_workload_name(std::string_view name) {
  if (!is_name(name, kLongestName)) {
    throw bad_input(
        "{} is not a workload name; use up to {} letters, digits and - _ . , starting "
        "with a letter or digit",
        quote(name), kLongestName);
  }
}

std::string run_unit(std::string_view name, std::string_view type) {
  check_workload_name(name);
  return fmt::format("{}{}.{}", kUnitPrefix, name, type);
}

std::string workload_name(std::string_view unit) {
  if (!unit.starts_with(kUnitPrefix)) return std::string(unit);
  return std::string(unit.substr(kUnitPrefix.size(), unit.rfind('.') - kUnitPrefix.size()));
}

}  // namespace allot
