#pragma once

#include "agent/eviction/judge.h"
#include "api/event.pb.h"

namespace allot {

inline constexpr const char* kEvicted = "Evicted";
inline constexpr const char* kWouldEvict = "WouldEvict";
inline constexpr const char* kShortage = "Shortage";

// The signal, the readings, the ranking and the victim, if there is one.
v1::Event tell(const Verdict& verdict, const char* type);

}  // namespace allot
