#pragma once

#include <string>
#include <vector>

#include "lib/files/descriptor.h"

// Makes non-blocking sockets that listen. If that fails, there is no socket, and errno says why.
namespace allot {

// Throws if the path is too long for a Unix socket.
void check_socket_path(const std::string& path);

// A Unix socket for its owner only. It replaces any file at `path`.
Descriptor listen_at_path(const std::string& path);
// One TCP socket for each address of the host in "HOST:PORT". Throws if the host is unknown.
std::vector<Descriptor> listen_at_port(const std::string& address);

}  // namespace allot
