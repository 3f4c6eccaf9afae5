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
// Fields that this version does not know are passed over.
void from_json(const std::string& json, google::protobuf::Message& message);

// The same two, for a message whose bytes stand for one of type `shape`.
std::string to_sparse_json(const google::protobuf::Message& message,
                           const google::protobuf::Descriptor& shape);
void from_json(const std::string& json, google::protobuf::Message& message,
               const google::protobuf::Descriptor& shape);

// Bytes that are equal for equal messages.
std::string canonical_bytes(const google::protobuf::Message& message);

}  // namespace allot::api
