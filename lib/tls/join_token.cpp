#include "lib/tls/join_token.h"

#include "lib/errors/error.h"
#include "lib/text/strings.h"
#include "lib/tls/secrets.h"

namespace allot {
namespace {

constexpr std::string_view kPrefix = "allot1";
constexpr std::size_t kIdBytes = 4;
constexpr std::size_t kSecretBytes = 16;
constexpr std::size_t kFingerprintBytes = 32;

}  // namespace

JoinToken JoinToken::make(std::string authority) {
  return {std::move(authority), random_hex(kIdBytes), random_hex(kSecretBytes)};
}

JoinToken JoinToken::parse(std::string_view text) {
  // An editor may have put a byte order mark before it.
  const auto parts = split(text.substr(std::min(text.find(kPrefix), text.size())), ".");
  const auto has = [&](std::size_t part, std::size_t bytes) {
    return parts[part].size() == 2 * bytes && is_word(parts[part], "");
  };
  if (parts.size() != 4 || parts[0] != kPrefix || !has(1, kFingerprintBytes) || !has(2, kIdBytes) ||
      !has(3, kSecretBytes)) {
    throw bad_input(
        "that is not a whole join token; give the one line that 'allot token create' printed, as "
        "plain text");
  }
  return {std::string(parts[1]), std::string(parts[2]), std::string(parts[3])};
}

std::string JoinToken::text() const {
  return fmt::format("{}.{}.{}.{}", kPrefix, authority, id, secret);
}

}  // namespace allot
