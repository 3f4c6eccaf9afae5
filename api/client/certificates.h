#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/text/duration.h"

// A node's credentials from the hub. These block, so they belong on a thread.
namespace allot::api {

// `context` has the hubs and the key. Returns it with the authority and the certificate. The token
// is sent only to a hub that has proved to be of the token's authority.
Context join_hub(Context context, JoinRequest request, Duration patience);

// Returns the new certificate.
std::string renew_certificate(const Context& context);

}  // namespace allot::api
