#pragma once

#include <string>
#include <string_view>

namespace allot {

// The credential with which a node joins a fleet. Its text is "allot1.AUTHORITY.ID.SECRET".
struct JoinToken {
  std::string authority;  // the CA's fingerprint, which a node checks before sending the token
  std::string id;
  std::string secret;

  static JoinToken make(std::string authority);
  // Ignores white space around the token. An error never quotes the text, which holds a secret.
  static JoinToken parse(std::string_view text);
  std::string text() const;
};

}  // namespace allot
