#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "lib/text/duration.h"
#include "lib/tls/identity.h"

namespace allot {

struct HttpRequest {
  std::string method = "GET";
  std::string url{};
  std::vector<std::string> headers{};
  std::string body{};
  TlsIdentity tls{};
  Duration timeout = std::chrono::seconds{10};
  std::size_t largest_reply = std::size_t{16} << 20;
};

struct HttpReply {
  int status = 0;
  std::string body;
  Duration retry_after{};
  std::string etag{};
};

// An HTTP client whose calls block, so keep it off the event loop. It reuses its connection. `send`
// always verifies the server's certificate, and follows no redirect.
class HttpClient {
 public:
  HttpClient();

  // Throws unless a complete reply arrives. The error never quotes the request, which may hold
  // credentials.
  HttpReply send(const HttpRequest& request);
  // The certificates, in PEM, that a TLS server at HOST:PORT shows. They are not verified, and no
  // request is sent. There are none if it does not answer.
  std::vector<std::string> fetch_unverified_certificates(const std::string& address);
  // From any thread: ends the request under way, and fails every later one.
  void abort();

 private:
  int perform();

  std::unique_ptr<void, void (*)(void*)> transfers_;
  std::unique_ptr<void, void (*)(void*)> handle_;
  std::atomic<bool> aborted_ = false;
};

}  // namespace allot
