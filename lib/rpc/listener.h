#pragma once

#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "lib/rpc/endpoint.h"
#include "lib/sockets/listen.h"
#include "lib/text/duration.h"

namespace allot {

// Accepts connections and hands them to gRPC. gRPC's own listener has two faults: it stops
// accepting for good once file descriptors run out, and it starts more TLS handshakes than it can
// finish before the clients time out. This one retries, and limits the handshakes in progress.
class Listener {
 public:
  // Throws if it cannot listen there.
  explicit Listener(const Endpoint& endpoint);
  ~Listener();

  // Starts to accept. `on_connection` runs on the listener's thread, and owns the connection.
  void start(std::function<void(int listener, int connection)> on_connection);
  void stop();
  // Call this when an RPC begins. gRPC does not report the end of a handshake, so each RPC is taken
  // as the end of the oldest one.
  void record_call_started();

 private:
  bool can_start_handshake();
  void run(const std::function<void(int, int)>& on_connection);

  std::string path_;  // of a Unix socket
  std::vector<Descriptor> sockets_;
  Descriptor stop_;
  std::mutex mutex_;
  std::deque<Instant> handshakes_;  // when each began
  std::thread thread_;
};

}  // namespace allot
