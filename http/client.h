#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "text/duration.h"

namespace allot {

inline constexpr std::size_t kLargestHttpReply = std::size_t{16} << 20;

// In PEM. Without an authority, the system's are trusted.
struct TlsIdentity {
  std::string authority{};
  std::string certificate{};
  std::string key{};
};

struct HttpRequest {
  std::string method = "GET";
  std::string url{};
  std::vector<std::string> headers{};
  std::string body{};
  TlsIdentity tls{};
  Duration timeout = std::chrono::seconds{10};
};

struct HttpReply {
  int status = 0;
  std::string body;
  Duration retry_after{};
};

// Blocks, so it belongs on a thread of its own. It keeps its connection, always verifies the
// server, and follows no redirect.
class HttpClient {
 public:
  HttpClient();

  // Throws if there is no whole reply. The message holds nothing of the request.
  HttpReply send(const HttpRequest& request);
  // From any thread: ends the request under way, and fails every later one.
  void abort();

 private:
  int perform();

  std::unique_ptr<void, void (*)(void*)> transfers_;
  std::unique_ptr<void, void (*)(void*)> handle_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace allot
