#pragma once

#include "agent/agent.h"

namespace allot::agent {

// Returns the handler of calls to the service in api/agent.proto.
CallHandler local_service(Agent& agent);

}  // namespace allot::agent
