#pragma once

#include "api/hub.pb.h"
#include "text/duration.h"

// A node's credentials from the hub. These block, so they belong on a thread.
namespace allot {

// `context` has the hubs and the key. Returns it with the authority and the certificate. The token
// is sent only to a hub that has proved to be of the token's authority.
v1::Context join_hub(v1::Context context, v1::JoinRequest request, Duration patience);

// Returns the new certificate.
std::string renew_certificate(const v1::Context& context);

}  // namespace allot
