#pragma once

#include <memory>
#include <string>

#include "lib/text/duration.h"

// Keys, signing requests and certificates, all in PEM.
namespace allot {

std::string new_key();
std::string signing_request(const std::string& key);

// The SHA-256 of the public key in a signing request. Throws if that key did not sign the request.
std::string key_id_of_request(const std::string& request);
// The SHA-256 of the whole certificate, in hexadecimal.
std::string fingerprint(const std::string& certificate);

struct Validity {
  WallTime renew_at;  // halfway between the certificate's issue and `ends_at`
  WallTime ends_at;
};
Validity validity_of(const std::string& certificate);

// A fleet's certificate authority (CA).
class Authority {
 public:
  Authority(std::string certificate, const std::string& key);
  // Makes the self-signed certificate of a new CA.
  static std::string self_signed_certificate(const std::string& key);

  const std::string& certificate() const { return certificate_; }
  // Signs a client certificate with `name` as its common name, by which the server knows the
  // client.
  std::string sign(const std::string& request, const std::string& name, Duration lifetime) const;
  // Signs a hub's server certificate. It lasts as long as a CA's, which is safe because its key
  // exists only in the hub's memory.
  std::string sign_server(const std::string& request) const;

 private:
  struct Signer;
  std::string certificate_;
  std::shared_ptr<const Signer> signer_;
};

}  // namespace allot
