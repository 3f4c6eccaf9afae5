#pragma once

#include <string>
#include <string_view>

namespace allot {

// SHA-256, in hexadecimal.
std::string digest(std::string_view bytes);

// Twice as many hexadecimal digits, fit for a secret.
std::string random_hex(std::size_t bytes);

}  // namespace allot
