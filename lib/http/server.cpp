#include "lib/http/server.h"

#include <civetweb.h>

#include "lib/errors/error.h"

namespace allot {
namespace {

int respond(mg_connection* connection) noexcept {
  const mg_request_info& request = *mg_get_request_info(connection);
  const std::string_view method = request.request_method;
  const char* host = mg_get_header(connection, "Host");
  const auto& handler = *static_cast<const HttpServer::Handler*>(request.user_data);
  HttpResponse response{.status = 403, .body = "this server is read-only\n"};
  try {
    if (method == "GET" || method == "HEAD")
      response = handler(request.local_uri, host != nullptr ? host : "");
  } catch (const std::exception& error) {
    response = {.status = 500, .body = error.what()};
  }
  mg_printf(connection,
            "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nConnection: close\r\n"
            "Content-Security-Policy: default-src 'self'; frame-ancestors 'none'\r\n"
            "X-Content-Type-Options: nosniff\r\nCache-Control: no-cache\r\n\r\n",
            response.status, mg_get_response_code_text(connection, response.status),
            response.content_type.c_str(), response.body.size());
  if (method != "HEAD") mg_write(connection, response.body.data(), response.body.size());
  return response.status;
}

}  // namespace

HttpServer::HttpServer(const std::string& address, int threads, Handler handler)
    : handler_(std::move(handler)), server_(nullptr, &mg_stop) {
  const std::string count = std::to_string(threads);
  const char* options[] = {"listening_ports",    address.c_str(), "num_threads", count.c_str(),
                           "request_timeout_ms", "3000",          nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = respond;
  server_.reset(mg_start(&callbacks, &handler_, options));
  if (server_) return;
  throw bad_input("cannot listen on {}; choose a free port on one of this machine's addresses",
                  address);
}

}  // namespace allot
