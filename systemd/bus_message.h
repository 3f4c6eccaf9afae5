#pragma once

#include "systemd/service_manager.h"

struct sd_bus_message;

// Writes allot's types as the arguments of systemd's D-Bus methods.
namespace allot::systemd {

// Appends the limits as a list of properties: the D-Bus type a(sv).
void append_limits(sd_bus_message* message, const Limits& limits);

// Appends a unit's properties and an empty list of auxiliary units: the D-Bus types a(sv)a(sa(sv)).
void append_transient_unit(sd_bus_message* message, const TransientUnit& unit);

}  // namespace allot::systemd
