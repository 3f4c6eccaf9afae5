#pragma once

#include <systemd/sd-bus.h>

#include "systemd/service_manager.h"

// Reads systemd's answers to questions about its properties. Each throws on a malformed reply.
namespace allot::systemd {

// The major version in the manager's Version property.
std::optional<int> read_version(sd_bus_message* reply);

std::string unit_object_path(const std::string& unit);
// `reply` has all the properties of a unit.
LoadedFiles read_loaded_files(sd_bus_message* reply);

}  // namespace allot::systemd
