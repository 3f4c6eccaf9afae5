#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "systemd/properties.h"

// Reads unit files and drop-ins from the folders that systemd searches. systemd can say which
// files it has loaded, but not what they set: a runtime property hides that.
namespace allot::systemd {

// The drop-in that allot's systemd generator writes at boot, to restore the last limits.
inline constexpr std::string_view kBootDropIn = "00-allot.conf";

// The "Key=value" lines in one section of a unit file, such as "Slice", in order.
std::vector<std::pair<std::string, std::string>> parse_unit_file(std::string_view text,
                                                                 std::string_view section);

struct UnitFiles {
  Limits configured;                        // set by the unit file and persistent drop-ins
  std::map<Property, std::string> sources;  // the file that sets each of `configured`
  Limits runtime;                           // set at runtime, by allot or anyone else
  Limits boot;                              // set by kBootDropIn
};

// Reads the files that are on disk now. `root` is "" for the real machine. `totals` is called only
// for a percentage.
UnitFiles read_unit_files(const std::string& root, const std::string& unit,
                          const std::function<Totals()>& totals);
// The same for these files, in the order in which they apply. Their paths start with `root`.
UnitFiles read_unit_files(const std::string& root, const std::string& unit,
                          const std::vector<std::string>& paths,
                          const std::function<Totals()>& totals);

// The paths of the unit's file and its drop-ins, in the order in which they apply.
std::vector<std::string> find_unit_files(const std::string& root, const std::string& unit);

// A number that changes each time that systemd loads all its units, or zero if it does not say.
std::int64_t units_load_stamp(const std::string& root);

// The paths of the files in which systemd stores a runtime property and a transient unit.
std::string runtime_drop_in(const std::string& root, const std::string& unit, Property property);
std::string transient_unit_file(const std::string& root, std::string_view unit);

// The cgroup path of a slice, such as "/a.slice/a-b.slice" for "a-b.slice".
std::string slice_cgroup(std::string_view slice);

}  // namespace allot::systemd
