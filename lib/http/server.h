#pragma once

#include <functional>
#include <memory>
#include <string>

struct mg_context;

namespace allot {

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body{};
};

inline constexpr const char* kPrometheusTextType = "text/plain; version=0.0.4; charset=utf-8";

// A read-only HTTP server on threads of its own. It refuses every method but GET and HEAD.
class HttpServer {
 public:
  // Gets the request's path and its Host header. Several threads may call it at once.
  using Handler = std::function<HttpResponse(std::string_view path, std::string_view host)>;

  // `address` is like "127.0.0.1:9810". Throws if it cannot listen there.
  HttpServer(const std::string& address, int threads, Handler handler);

 private:
  Handler handler_;
  std::unique_ptr<mg_context, void (*)(mg_context*)> server_;
};

}  // namespace allot
