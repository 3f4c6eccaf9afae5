#pragma once

#include <memory>

#include "rpc/endpoint.h"

namespace google::protobuf {
class Message;
}

namespace allot {

// A call on which both sides keep talking. Destroying it ends the call, and nothing more is heard.
class Stream {
 public:
  virtual ~Stream() = default;
  // Replaces a message that is still waiting to go.
  virtual void send(const google::protobuf::Message& message) = 0;
  virtual bool is_sending() const = 0;
};

struct StreamEnd {
  Error cause;
  std::string leader{};  // if the server named another
};

// Opens streams without waiting. Their callbacks run through `post`. It must outlive them.
class Dialer {
 public:
  explicit Dialer(Post post);
  ~Dialer();

  std::unique_ptr<Stream> dial(const Endpoint& endpoint, const std::string& method,
                               std::function<void(const std::string& bytes)> on_message,
                               std::function<void(const StreamEnd&)> on_end);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace allot
