#pragma once

#include "api/documents.pb.h"

namespace allot {

inline constexpr std::size_t kLargestQuotaReply = std::size_t{1} << 20;

// What a QuotaSource says of each tenant. Refuses the whole reply if any part is wrong.
std::vector<v1::TenantSpec> parse_quota_reply(const std::string& text,
                                              const std::string& memory_unit);

}  // namespace allot
