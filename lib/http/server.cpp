#include "lib/http/server.h"

#include <microhttpd.h>

#include "lib/errors/error.h"
#include "lib/sockets/listen.h"

namespace allot {
namespace {

// Each connection may use 32 KiB for its request, which is the library's default.
constexpr unsigned kMostConnections = 64;
// A silent connection is closed after this. It is longer than any handler takes.
constexpr unsigned kTimeoutSeconds = 15;

// It answers as soon as the headers have come, so a request's body is never read.
MHD_Result respond(void* handler, MHD_Connection* connection, const char* path, const char* method,
                   const char* /*version*/, const char* /*upload*/, std::size_t* /*upload_size*/,
                   void** /*state*/) noexcept {
  const char* host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
  HttpResponse response{.status = 403, .body = "this server is read-only\n"};
  try {
    if (const std::string_view verb = method; verb == "GET" || verb == "HEAD")
      response = (*static_cast<HttpServer::Handler*>(handler))(path, host != nullptr ? host : "");
  } catch (const std::exception& error) {
    response = {.status = 500, .body = error.what()};
  }
  MHD_Response* reply = MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                                        MHD_RESPMEM_MUST_COPY);
  MHD_add_response_header(reply, "Content-Type", response.content_type.c_str());
  MHD_add_response_header(reply, "Content-Security-Policy",
                          "default-src 'self'; frame-ancestors 'none'");
  MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
  MHD_add_response_header(reply, "Cache-Control", "no-cache");
  const MHD_Result queued = MHD_queue_response(connection, response.status, reply);
  MHD_destroy_response(reply);
  return queued;
}

}  // namespace

HttpServer::HttpServer(const std::string& address, Handler handler)
    : handler_(std::move(handler)), server_(nullptr, &MHD_stop_daemon) {
  if (auto sockets = listen_at_port(address); !sockets.empty()) {
    server_.reset(MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, respond, &handler_,
        MHD_OPTION_LISTEN_SOCKET, sockets[0].release(), MHD_OPTION_CONNECTION_LIMIT,
        kMostConnections, MHD_OPTION_CONNECTION_TIMEOUT, kTimeoutSeconds, MHD_OPTION_END));
  }
  if (server_) return;
  throw bad_input("cannot listen on {}; choose a free port on one of this machine's addresses",
                  address);
}

}  // namespace allot
