#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "lib/text/duration.h"

// Keys, signing requests and certificates, all in PEM.
namespace allot {

std::string new_key();
std::string signing_request(const std::string& key);

// The digest of the public key. Refuses a request that its key did not sign.
std::string key_id_of_request(const std::string& request);
// The digest of the whole certificate.
std::string fingerprint(const std::string& certificate);

struct Validity {
  WallTime renew_at;  // half way through
  WallTime ends_at;
};
Validity validity_of(const std::string& certificate);

// Signs certificates for a fleet.
class Authority {
 public:
  Authority(std::string certificate, const std::string& key);
  static std::string certify_itself(const std::string& key);

  const std::string& certificate() const { return certificate_; }
  // For a client, which the server will know by `name`.
  std::string sign(const std::string& request, const std::string& name, Duration lifetime) const;
  // Its key lives only in the memory of a hub, so it lasts as long as the authority.
  std::string sign_server(const std::string& request) const;

 private:
  struct Signer;
  std::string certificate_;
  std::shared_ptr<const Signer> signer_;
};

}  // namespace allot
