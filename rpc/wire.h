#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/status.h>
#include <sys/un.h>

#include <string>
#include <vector>

#include "errors/error.h"

// What the server and the client must agree on. Only they include this.
namespace allot {

inline grpc::ByteBuffer to_buffer(const std::string& bytes) {
  const grpc::Slice slice{bytes};
  return {&slice, 1};
}

inline std::string to_bytes(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return "";
  return {slice.begin(), slice.end()};
}

inline grpc::Status to_status(const Error& error) {
  // The message travels in a header, which gRPC limits to 8 KiB after escaping.
  constexpr std::size_t kLongestMessage = 2000;
  const auto code = error.fault() == Fault::kBadInput ? grpc::StatusCode::INVALID_ARGUMENT
                    : error.fault() == Fault::kNoRoom ? grpc::StatusCode::RESOURCE_EXHAUSTED
                                                      : grpc::StatusCode::FAILED_PRECONDITION;
  return {code, std::string(error.what()).substr(0, kLongestMessage)};
}

inline Error to_error(const grpc::Status& status) {
  const auto code = status.error_code();
  return {code == grpc::StatusCode::INVALID_ARGUMENT     ? Fault::kBadInput
          : code == grpc::StatusCode::RESOURCE_EXHAUSTED ? Fault::kNoRoom
                                                         : Fault::kFailed,
          status.error_message()};
}

inline std::string socket_address(const std::string& path) {
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    throw bad_input("{} is too long for a socket; choose a shorter --run-dir", path);
  }
  // The address is a URI.
  std::string address = "unix:";
  for (const unsigned char letter : path) address += fmt::format("%{:02X}", letter);
  return address;
}

}  // namespace allot
