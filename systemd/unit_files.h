#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "systemd/properties.h"

// Reads unit files and drop-ins from the folders that systemd searches. Asking systemd would not
// do: it reports only the effective value, so a runtime property hides what the files say.
namespace allot::systemd {

// The drop-in that allot's systemd generator writes at boot, to restore the last limits.
inline constexpr std::string_view kBootDropIn = "00-allot.conf";

// The "Key=value" lines of a unit file, in order.
std::vector<std::pair<std::string, std::string>> parse_unit_file(std::string_view text);

struct UnitFiles {
  Limits configured;                        // set by the unit file and persistent drop-ins
  std::map<Property, std::string> sources;  // the file that sets each of `configured`
  Limits runtime;                           // set at runtime, by allot or anyone else
  Limits boot;                              // set by kBootDropIn
};

// `root` is "" for the real machine. `totals` is called only for a percentage.
UnitFiles read_unit_files(const std::string& root, const std::string& unit,
                          const std::function<Totals()>& totals);

// The paths of the files in which systemd stores a runtime property and a transient unit.
std::string runtime_drop_in(const std::string& root, const std::string& unit, Property property);
std::string transient_unit_file(const std::string& root, std::string_view unit);

// The cgroup path of a slice, such as "/a.slice/a-b.slice" for "a-b.slice".
std::string slice_cgroup(std::string_view slice);

}  // namespace allot::systemd
