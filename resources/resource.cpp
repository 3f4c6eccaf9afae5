#include "resources/resource.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "lib/errors/error.h"
#include "lib/text/strings.h"
#include "resources/quantity.h"

namespace allot::inline resources {
namespace {

constexpr std::string_view kHugepagesPrefix = "hugepages-";

bool is_bytes(std::string_view name) {
  return name == kMemory || name == kStorage || is_hugepages(name);
}

bool is_name_part(std::string_view part, std::size_t longest) {
  return is_word(part, "-._") && part.size() <= longest && std::isalnum(part.front()) != 0 &&
         std::isalnum(part.back()) != 0;
}

}  // namespace

Amount amount_of(const Resources& resources, const std::string& name, Amount otherwise) {
  const auto found = resources.find(name);
  return found == resources.end() ? otherwise : found->second;
}

void add_to(Resources& total, const Resources& more) {
  for (const auto& [name, amount] : more) total[name] += amount;
}

bool is_hugepages(std::string_view name) {
  return name.starts_with(kHugepagesPrefix) && !is_extended(name);
}

bool is_extended(std::string_view name) { return name.find('/') != std::string_view::npos; }

Amount hugepage_total(const Resources& resources) {
  Amount total;
  for (const auto& [name, pool] : resources) total += is_hugepages(name) ? pool : Amount{};
  return total;
}

std::string hugepages_name(Amount page_size) {
  return std::string(kHugepagesPrefix) + format_binary(page_size);
}

std::string parse_resource_name(std::string_view text) {
  static constexpr std::array<std::string_view, 6> kKnown{kCpu, kMemory, kStorage,
                                                          kPid, kPods,   "hugepages-2Mi"};
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    if (is_name_part(text.substr(0, slash), 253) && is_name_part(text.substr(slash + 1), 63)) {
      return std::string(text);
    }
    throw bad_input("{} is not a resource name; an extended one looks like example.com/gpu",
                    quote(text));
  }
  if (is_hugepages(text)) {
    return at_place(quote(text), [&] {
      return hugepages_name(parse_quantity(text.substr(kHugepagesPrefix.size()), 0).amount);
    });
  }
  if (std::ranges::find(kKnown, text) != kKnown.end()) return std::string(text);
  throw bad_input("unknown resource {}; {}", quote(text),
                  did_you_mean(text == "disk" ? kStorage : text, kKnown));
}

Amount parse_amount(std::string_view name, std::string_view text) {
  const auto [amount, exact] =
      at_place(name, [&] { return parse_quantity(text, name == kCpu ? 3 : 0); });
  if (name == kCpu || amount.is_zero()) return amount;
  if (!is_bytes(name)) {
    if (exact) return amount;
    throw bad_input("{} {} must be a whole number", name, quote(text));
  }
  if (text.ends_with('m')) {
    throw bad_input("{} {} is in thousandths of a byte; did you mean {}Mi?", name, quote(text),
                    text.substr(0, text.size() - 1));
  }
  if (!exact && std::isdigit(text.back()) != 0) {
    throw bad_input("{} {} is not a whole number of bytes; add a unit, as in {}Gi", name,
                    quote(text), text);
  }
  return amount;
}

std::string format_amount(std::string_view name, Amount amount) {
  if (amount.is_unlimited()) return "unlimited";
  if (name == kCpu) return format_decimal(amount, 3);
  return is_bytes(name) ? format_binary(amount) : std::to_string(amount.count());
}

std::string format_rounded(std::string_view name, Amount amount) {
  if (!is_bytes(name) || amount < 1_KiB || amount.is_unlimited()) {
    return format_amount(name, amount);
  }
  constexpr std::string_view kUnits = "KMGTPE";
  double value = static_cast<double>(amount.count()) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g}{}i", value, kUnits[unit]);
}

Resources parse_resources(std::string_view text) {
  Resources resources;
  for (const std::string_view item : split(text, ",")) {
    const auto pair = cut(item, '=');
    if (!pair) throw bad_input("{} has no \"=\"; write it like cpu=500m,memory=1Gi", quote(item));
    const std::string name = parse_resource_name(pair->first);
    if (!resources.emplace(name, parse_amount(name, pair->second)).second) {
      throw bad_input("{} is given twice; keep one", name);
    }
  }
  return resources;
}

std::string format_resources(const Resources& resources) {
  std::string text;
  for (const auto& [name, amount] : resources) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, format_amount(name, amount));
  }
  return text;
}

void check_limits(const Resources& requests, const Resources& limits) {
  if (requests.contains(kPods)) throw bad_input("pods cannot be requested; a workload is one");
  for (const auto& [name, limit] : limits) {
    if (name != kCpu && name != kMemory && name != kPid && name != kStorage) {
      throw bad_input("{} is counted but cannot be limited; only request it", name);
    }
    if (limit.is_zero()) throw bad_input("a {} limit of zero leaves no room to run; drop it", name);
    if (name == kMemory && limit < 1_MiB) {
      throw bad_input("a memory limit of {} bytes leaves no room to run; add a unit, such as Mi",
                      limit.count());
    }
    if (limit < amount_of(requests, name)) {
      throw bad_input("the {} limit {} is below the request {}; raise it or request less", name,
                      format_amount(name, limit), format_amount(name, requests.at(name)));
    }
  }
}

}  // namespace allot::inline resources
