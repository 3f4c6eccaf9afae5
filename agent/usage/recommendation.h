#pragma once

#include "api/history.pb.h"

namespace allot {

// A system reservation that covers what the history shows, or a statement that it shows too little.
v1::Recommendation recommend(const v1::History& history);

}  // namespace allot
