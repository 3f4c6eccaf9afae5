#include "lib/tls/secrets.h"

#include <fmt/format.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <vector>

#include "lib/errors/error.h"

namespace allot {

std::string digest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  if (SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), sum.data()) ==
      nullptr) {
    throw failure("OpenSSL has no SHA-256");
  }
  return fmt::format("{:02x}", fmt::join(sum, ""));
}

std::string random_hex(std::size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (RAND_bytes(random.data(), static_cast<int>(bytes)) != 1) throw failure("no randomness");
  return fmt::format("{:02x}", fmt::join(random, ""));
}

}  // namespace allot
