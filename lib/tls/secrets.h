#pragma once

#include <string>
#include <string_view>

namespace allot {

// SHA-256, in hexadecimal.
std::string digest(std::string_view bytes);

// Returns `bytes` cryptographically random bytes, as two hexadecimal digits each.
std::string random_hex(std::size_t bytes);

}  // namespace allot
