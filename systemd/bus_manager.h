#pragma once

#include "lib/event/event_loop.h"
#include "systemd/service_manager.h"

namespace allot::systemd {

// The real systemd, over sd-bus on its private socket, as systemctl does: that needs no D-Bus
// daemon, so it works early in boot, while D-Bus restarts and when D-Bus is starved of memory.
// It reconnects by itself.
std::unique_ptr<ServiceManager> connect_system_manager(EventLoop& loop);

}  // namespace allot::systemd
