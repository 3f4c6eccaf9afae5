#pragma once

#include <string_view>

#include "resources/resource.h"

// Parsers for the allocatable that an outer agent, such as a Mesos agent, gives to this node. No
// error quotes the text, because its author may be less trusted than whoever reads the error.
namespace allot::api {

inline constexpr const char* kMesosPrefix = "mesos.apache.org/";
inline constexpr std::size_t kLargestAllocatableFile = std::size_t{64} << 10;

// Parses Mesos' --resources, as text or JSON. The amounts of all roles are summed. Ranges, sets and
// revocable resources are ignored. cpus, mem and disk become cpu, memory and ephemeral-storage, and
// any other scalar becomes mesos.apache.org/NAME.
Resources parse_mesos_resources(std::string_view text);
// The JSON of a Mesos agent's /state.
Resources parse_mesos_state(const std::string& json);
// Parses a file that holds either Mesos' --resources or a list such as "cpu=2,memory=1Gi".
Resources parse_allocatable_file(std::string_view text);

}  // namespace allot::api
