#pragma once

#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "lib/files/descriptor.h"
#include "lib/rpc/endpoint.h"
#include "lib/text/duration.h"

namespace allot {

// Accepts connections in gRPC's place, whose own listener goes deaf for good once descriptors run
// out, and takes on more handshakes than it can finish before the callers give up.
class Listener {
 public:
  // A Unix socket is for its owner only, and replaces any file at its path.
  explicit Listener(const Endpoint& endpoint);
  ~Listener();

  // `take` runs on another thread, and owns the connection.
  void start(std::function<void(int listener, int connection)> take);
  void stop();
  // A call has begun, so some connection is through its handshake.
  void note_call();

 private:
  bool has_place();
  void run(const std::function<void(int, int)>& take);

  std::string path_;  // of a Unix socket
  std::vector<Descriptor> sockets_;
  Descriptor stop_;
  std::mutex mutex_;
  std::deque<Instant> handshakes_;  // when each began
  std::thread thread_;
};

// Refuses a path that no socket can have.
void check_socket_path(const std::string& path);

}  // namespace allot
