#pragma once

#include <functional>
#include <memory>
#include <string>

struct MHD_Daemon;

namespace allot {

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body{};
};

inline constexpr const char* kPrometheusTextType = "text/plain; version=0.0.4; charset=utf-8";

// A read-only HTTP server on a thread of its own. It refuses every method but GET and HEAD.
class HttpServer {
 public:
  // Gets the request's path and its Host header. It runs on the server's thread.
  using Handler = std::function<HttpResponse(std::string_view path, std::string_view host)>;

  // `address` is an IP address and a port. Throws if it cannot listen there.
  HttpServer(const std::string& address, Handler handler);

 private:
  Handler handler_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> server_;
};

}  // namespace allot
