#pragma once

#include "api/fields.h"
#include "api/history.pb.h"

namespace allot::cli {

// A system reservation that covers what the history shows, or a statement that it shows too little.
api::Recommendation recommend(const api::History& history);

}  // namespace allot::cli
