#pragma once

#include "api/fields.h"
#include "api/history.pb.h"

namespace allot::cli {

// Recommends a systemReserved that covers the usage in `history`. With too little history, the
// result has no reservation, and its message says why.
api::Recommendation recommend(const api::History& history);

}  // namespace allot::cli
