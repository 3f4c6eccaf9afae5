#include "api/client/certificates.h"

#include "api/hub.grpc.pb.h"
#include "lib/http/client.h"
#include "lib/rpc/client.h"
#include "lib/tls/certificates.h"
#include "lib/tls/join_token.h"

namespace allot::api {
namespace {

constexpr Duration kTimeout = std::chrono::seconds{10};

// Returns the CA certificate that the hub at `address` presents, if it matches the fingerprint in
// the token. This authenticates the hub before the token's secret is sent.
std::string fetch_matching_authority(const std::string& address, const JoinToken& token) {
  const auto chain = HttpClient{}.fetch_unverified_certificates(address);
  if (chain.empty()) throw Unreachable(fmt::format("no hub answers on {}", address));
  for (const std::string& certificate : chain) {
    if (fingerprint(certificate) == token.authority) return certificate;
  }
  throw denied("the hub on {} is not the one that made this token, so the token was not sent",
               address);
}

template <typename Request>
std::string request_certificate(const Endpoint& hub,
                                UnaryMethod<Hub::Stub, Request, Certificate> method,
                                const Request& request) {
  const Certificate reply = RpcClient{hub, kTimeout}.call(method, request);
  validity_of(reply.text());  // throws if it is not a certificate
  return reply.text();
}

}  // namespace

Context join_hub(Context context, JoinRequest request, Duration timeout) {
  const JoinToken token = JoinToken::parse(request.token());
  request.set_token(token.text());
  request.set_signing_request(signing_request(context.key()));
  try_addresses(
      {context.hubs().begin(), context.hubs().end()}, timeout, [&](const std::string& address) {
        context.set_authority(fetch_matching_authority(address, token));
        context.set_certificate(
            request_certificate({address, {{context.authority()}}}, &Hub::Stub::Join, request));
      });
  return context;
}

std::string renew_certificate(const Context& context) {
  SigningRequest request;
  request.set_text(signing_request(context.key()));
  const TlsIdentity identity{context.authority(), context.certificate(), context.key()};
  std::string certificate;
  try_addresses(
      {context.hubs().begin(), context.hubs().end()}, {}, [&](const std::string& address) {
        certificate = request_certificate({address, identity}, &Hub::Stub::Renew, request);
      });
  return certificate;
}

}  // namespace allot::api
