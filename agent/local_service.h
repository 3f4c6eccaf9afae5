#pragma once

#include "agent/agent.h"

namespace allot {

// Answers one call of the service in api/agent.proto.
void serve(EventLoop& loop, Agent& agent, const CallHandle& call);

}  // namespace allot
