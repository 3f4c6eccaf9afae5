#pragma once

#include "api/documents.pb.h"
#include "api/fields.h"

namespace allot::cluster {

inline constexpr std::size_t kLargestQuotaReply = std::size_t{1} << 20;

// Parses a QuotaSource's reply into each tenant's quota. Throws if any part is wrong.
std::vector<api::TenantSpec> parse_quota_reply(const std::string& text,
                                               const std::string& memory_unit);

}  // namespace allot::cluster
