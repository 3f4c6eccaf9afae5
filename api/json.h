#pragma once

#include <string>

namespace google::protobuf {
class Descriptor;
class Message;
}  // namespace google::protobuf

namespace allot::api {

// protobuf's JSON mapping, indented, with empty fields shown and maps in a fixed order.
std::string to_json(const google::protobuf::Message& message);

// The same on one line.
std::string to_json_line(const google::protobuf::Message& message);

// On one line, without the empty fields.
std::string to_sparse_json(const google::protobuf::Message& message);
// Parses JSON into `message`, or throws. Unknown fields are ignored.
void from_json(const std::string& json, google::protobuf::Message& message);

// Variants that use the field names of `shape`, a type with the same wire format as `message`.
std::string to_sparse_json(const google::protobuf::Message& message,
                           const google::protobuf::Descriptor& shape);
void from_json(const std::string& json, google::protobuf::Message& message,
               const google::protobuf::Descriptor& shape);

// Serialises deterministically, so that equal messages give equal bytes.
std::string canonical_bytes(const google::protobuf::Message& message);

}  // namespace allot::api
