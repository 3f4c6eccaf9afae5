#pragma once

#include "cluster/fleet/edits.h"
#include "lib/tls/certificates.h"

namespace allot::cluster {

// Hands out the fleet's credentials, and says who is calling. A certificate's name is "admin", or
// else the id of its key, which counts only while a node or a context has that key.
class Enrolment {
 public:
  Enrolment(Fleet& fleet, const Authority& authority, Duration node_lifetime)
      : fleet_(fleet), authority_(authority), node_lifetime_(node_lifetime) {}

  // Refuses anyone but an administrator or a tenant.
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

// Writes DIR/admin.conf, unless it is there, for this authority and address, and far from lapsing.
void keep_admin_context(const std::string& folder, const std::string& address,
                        const Authority& authority);

}  // namespace allot::cluster
