#pragma once

#include <string>
#include <string_view>

namespace allot {

// "allot1.AUTHORITY.ID.SECRET"
struct JoinToken {
  std::string authority;  // its fingerprint, which a node checks before it sends the rest
  std::string id;
  std::string secret;

  static JoinToken make(std::string authority);
  // Forgives blanks around it. A refusal never quotes the text.
  static JoinToken parse(std::string_view text);
  std::string text() const;
};

}  // namespace allot
