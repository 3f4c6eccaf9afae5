#pragma once

#include <memory>

#include "systemd/event_loop.h"
#include "systemd/service_manager.h"

namespace allot {

// The real systemd, over sd-bus on its private socket, as systemctl does: that needs no D-Bus
// daemon, so it works early in boot, while D-Bus restarts and when D-Bus is starved of memory.
// It reconnects by itself. `on_reloaded` runs after a daemon-reload or daemon-reexec.
std::unique_ptr<ServiceManager> connect_system_manager(EventLoop& loop, Action on_reloaded);

// The same for the manager inside user@UID.service.
std::unique_ptr<ServiceManager> connect_user_manager(EventLoop& loop, uid_t uid);

}  // namespace allot
