#include "api/mesos_resources.h"

#include <cmath>

#include "api/fields.h"
#include "api/json.h"
#include "api/mesos.pb.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"

namespace allot::api {
namespace {

constexpr std::size_t kMostResources = 64;

// Adds up Mesos resources by name, across roles. Mesos keeps three decimals, so the sums are in
// thousandths.
class MesosSum {
 public:
  void add_scalar(std::string_view name, double value) {
    record_type(name, "SCALAR");
    if (!(value >= 0)) throw bad_input("the amount is negative or not a number");
    if (value > 1e15) throw bad_input("the amount is out of range");
    const Amount amount{std::llround(value * 1000)};
    if (amount.is_zero() && value > 0) throw bad_input("the amount is below 0.001");
    if (name == kCpu || name == kMemory) throw bad_input("Mesos' names are cpus and mem");
    if (!is_name(name, 63) || !is_word(name.substr(name.size() - 1), "")) {
      throw bad_input("a name takes up to 63 letters, digits and - _ .");
    }
    thousandths_[std::string(name)] += amount;
  }

  void record_type(std::string_view name, std::string_view type) {
    if (name.empty()) throw bad_input("the name is empty");
    if (types_.try_emplace(std::string(name), type).first->second != type) {
      throw bad_input("its name is used with two types");
    }
  }

  Resources resources() const {
    Resources resources;
    for (const auto& [name, amount] : thousandths_) {
      if (name == "cpus") {
        resources[kCpu] = amount;
      } else if (name == "mem" || name == "disk") {
        resources[name == "mem" ? kMemory : kStorage] = amount.scaled((1_MiB).count(), 1000);
      } else {
        resources[kMesosPrefix + name] = amount.scaled(1, 1000);
      }
    }
    return resources;
  }

 private:
  Resources thousandths_;
  std::map<std::string, std::string> types_;
};

Resources require_within_limits(Resources resources) {
  if (resources.size() > kMostResources) {
    throw bad_input("it names more than {} resources", kMostResources);
  }
  if (std::ranges::any_of(resources,
                          [](const auto& entry) { return entry.second.is_unlimited(); })) {
    throw bad_input("an amount is out of range");
  }
  return resources;
}

template <typename Items, typename Take>
void for_each_numbered(const Items& items, const Take& take) {
  int number = 0;
  for (const auto& item : items) at_place(fmt::format("item {}", ++number), [&] { take(item); });
}

bool is_ranges(std::string_view inside) {
  return std::ranges::all_of(split(inside, ","), [](std::string_view range) {
    const auto ends = cut(range, '-');
    return ends && to_number<std::uint64_t>(ends->first) && to_number<std::uint64_t>(ends->second);
  });
}

void add_text_item(std::string_view item, MesosSum& sum) {
  const auto pair = cut(item, ':');
  if (!pair) throw bad_input("there is no colon; write it like cpus:2;mem:1024");
  const auto [label, value] = *pair;
  const std::size_t open = label.find('(');
  if (label.find(')') != (open == std::string_view::npos ? open : label.size() - 1)) {
    throw bad_input("its role is not in one pair of brackets; write it like cpus(role):2");
  }
  const std::string_view name = trim(label.substr(0, open));
  const std::string_view inside = value.size() < 2 ? "" : value.substr(1, value.size() - 2);
  const bool counted = name == "cpus" || name == "mem" || name == "disk";
  if (const auto number = to_number<double>(value)) {
    sum.add_scalar(name, *number);
  } else if (!counted && value.starts_with('[') && value.ends_with(']') && is_ranges(inside)) {
    sum.record_type(name, "RANGES");
  } else if (!counted && value.starts_with('{') && value.ends_with('}') &&
             inside.find_first_of("{}") == std::string_view::npos) {
    sum.record_type(name, "SET");
  } else {
    throw bad_input(
        "its value is not a plain number, [ranges] or a {{set}}; mem and disk are in MiB");
  }
}

void add_json_item(const mesos::Resource& item, MesosSum& sum) {
  if (item.type() == "RANGES" || item.type() == "SET") {
    sum.record_type(item.name(), item.type());
  } else if (item.type() != "SCALAR") {
    throw bad_input("its type is not SCALAR, RANGES or SET");
  } else if (!item.scalar().has_value()) {
    throw bad_input("it has no scalar.value");
  } else if (!item.has_revocable()) {
    sum.add_scalar(item.name(), item.scalar().value());
  }
}

// The text less its byte-order mark and comment lines.
std::string strip_comments(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.size() > kLargestAllocatableFile) {
    throw bad_input("it is larger than the limit of {} KiB", kLargestAllocatableFile >> 10);
  }
  if (text.find('\0') != std::string_view::npos)
    throw bad_input("it is not UTF-8 text; save it so");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string content;
  for (const std::string_view line : split(text, "\r\n")) {
    if (!line.starts_with('#')) content.append(line).append("\n");
  }
  if (content.empty()) throw bad_input("it is empty");
  return content;
}

// Parses allot's own syntax, "cpu=2,memory=1Gi".
Resources parse_allot_syntax(std::string_view content) {
  Resources resources;
  for_each_numbered(split(content, ",\n"), [&](std::string_view item) {
    const auto [typed, text] = cut(item, '=').value_or(std::pair{"", ""});
    const char* problem = "it does not name a resource; write it like cpu=2,memory=1Gi";
    try {
      const std::string name = parse_resource_name(typed);
      problem = "its amount is not a quantity of that resource, such as 2, 500m or 1Gi";
      if (resources.emplace(name, parse_amount(name, text)).second) return;
      problem = "its resource is given twice";
    } catch (const Error&) {
      // The caught message quotes the input, which must not be shown, so `problem` replaces it.
    }
    throw bad_input("{}", problem);
  });
  return resources;
}

Resources require_not_empty(Resources resources) {
  if (resources.empty()) throw bad_input("it gives no amount of anything");
  return require_within_limits(std::move(resources));
}

}  // namespace

Resources parse_mesos_resources(std::string_view text) {
  const std::string content = strip_comments(text);
  MesosSum sum;
  if (content.starts_with('[') || content.starts_with('{')) {
    mesos::ResourceList list;
    try {
      if (!content.starts_with('[') || trim(content.substr(1)).starts_with('[')) throw failure("");
      from_json(fmt::format("{{\"resources\": {}}}", content), list);
    } catch (const Error&) {
      throw bad_input("it is not a JSON array of Mesos resources");
    }
    for_each_numbered(list.resources(),
                      [&](const mesos::Resource& item) { add_json_item(item, sum); });
  } else {
    for_each_numbered(split(content, ";\n"),
                      [&](std::string_view item) { add_text_item(item, sum); });
  }
  return require_within_limits(sum.resources());
}

Resources parse_mesos_state(const std::string& json) {
  mesos::State state;
  if (outcome_of([&] { from_json(json, state); })) {
    throw bad_input("it is not the JSON of a Mesos agent's /state");
  }
  MesosSum sum;
  for (const auto& [name, value] : state.resources().fields()) {
    if (value.has_number_value() && !name.ends_with("_revocable")) {
      sum.add_scalar(name, value.number_value());
    } else if (name == "cpus" || name == "mem" || name == "disk") {
      throw bad_input("its {} is not a number", name);
    }
  }
  return require_not_empty(sum.resources());
}

Resources parse_allocatable_file(std::string_view text) {
  const std::string content = strip_comments(text);
  const std::size_t mark = content.find_first_of("=:[{");
  const bool is_allot_syntax = mark == std::string::npos || content[mark] == '=';
  return require_not_empty(is_allot_syntax ? parse_allot_syntax(content)
                                           : parse_mesos_resources(content));
}

}  // namespace allot::api
