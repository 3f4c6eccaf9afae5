#pragma once

#include "api/fields.h"
#include "api/hub.pb.h"
#include "lib/text/duration.h"

// Obtains client certificates from a hub. Both calls block, so keep them off the event loop.
namespace allot::api {

// Joins with the token in `request`. `context` must hold the hubs' addresses and the node's key;
// the result adds the CA certificate and the node's certificate. The token is sent only to a hub
// whose CA matches the token's fingerprint. While no hub is the leader, it retries for up to
// `timeout`.
Context join_hub(Context context, JoinRequest request, Duration timeout);

// Asks a hub for a new certificate for the context's key, and returns it in PEM.
std::string renew_certificate(const Context& context);

}  // namespace allot::api
