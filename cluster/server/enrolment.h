#pragma once

#include "cluster/fleet/edits.h"
#include "lib/tls/certificates.h"

namespace allot::cluster {

// Issues the fleet's tokens and certificates, and authenticates callers. `peer` is the name in the
// caller's certificate: "admin", or else the id of its key. A key id is accepted only while a node
// or a context has that key, so deleting either revokes the certificate.
class Enrolment {
 public:
  Enrolment(Fleet& fleet, const Authority& authority, Duration node_lifetime)
      : fleet_(fleet), authority_(authority), node_lifetime_(node_lifetime) {}

  // Throws unless the peer is an administrator or a tenant.
  Caller caller(const std::string& peer, WallTime now) const;

  api::Token create_token(const api::TokenRequest& request, WallTime now);
  api::Certificate join(const api::JoinRequest& request, Moment now);
  api::Certificate renew(const std::string& peer, const api::SigningRequest& request, WallTime now);
  api::Certificate create_context(const api::SigningRequest& request, WallTime now);

 private:
  api::Certificate sign(const std::string& request, const std::string& name,
                        Duration lifetime) const;
  void grant_context(const std::string& key_id, const std::string& tenant, WallTime now);

  Fleet& fleet_;
  const Authority& authority_;
  Duration node_lifetime_;
};

// Writes admin.conf in `folder`, unless the file there is already for this authority and address
// and is not due for renewal.
void keep_admin_context(const std::string& folder, const std::string& address,
                        const Authority& authority);

}  // namespace allot::cluster
