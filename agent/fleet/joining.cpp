#include "agent/fleet/joining.h"

#include "http/client.h"
#include "rpc/client.h"
#include "tls/certificates.h"
#include "tls/join_token.h"

namespace allot {
namespace {

constexpr Duration kTimeout = std::chrono::seconds{10};

std::string authority_at(const std::string& address, const JoinToken& token) {
  const auto chain = HttpClient{}.peek_at_certificates(address);
  if (chain.empty()) throw Unreachable(fmt::format("no hub answers on {}", address));
  for (const std::string& certificate : chain) {
    if (fingerprint(certificate) == token.authority) return certificate;
  }
  throw denied("the hub on {} is not the one that made this token, so the token was not sent",
               address);
}

std::string certificate_from(const Endpoint& hub, const char* method,
                             const google::protobuf::Message& request) {
  v1::Certificate reply;
  call_rpc({hub, fmt::format("/allot.v1.Hub/{}", method), kTimeout}, request, reply,
           [] { return true; });
  validity_of(reply.text());
  return reply.text();
}

}  // namespace

v1::Context join_hub(v1::Context context, v1::JoinRequest request, Duration patience) {
  const JoinToken token = JoinToken::parse(request.token());
  request.set_token(token.text());
  request.set_signing_request(signing_request(context.key()));
  try_each({context.hubs().begin(), context.hubs().end()}, patience,
           [&](const std::string& address) {
             context.set_authority(authority_at(address, token));
             context.set_certificate(
                 certificate_from({address, {{context.authority()}}}, "Join", request));
           });
  return context;
}

std::string renew_certificate(const v1::Context& context) {
  v1::SigningRequest request;
  request.set_text(signing_request(context.key()));
  const TlsIdentity identity{context.authority(), context.certificate(), context.key()};
  std::string certificate;
  try_each({context.hubs().begin(), context.hubs().end()}, {}, [&](const std::string& address) {
    certificate = certificate_from({address, identity}, "Renew", request);
  });
  return certificate;
}

}  // namespace allot
