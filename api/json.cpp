#include "api/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <memory>

#include "lib/errors/error.h"

namespace allot::api {
namespace {

namespace pb = google::protobuf;

constexpr int kMaxJsonDepth = 100;
// protobuf recognises its well-known types, such as Value, only with this URL prefix.
constexpr const char* kTypePrefix = "type.googleapis.com";

// protobuf limits the nesting of objects but not of lists, and its parsing time grows with the
// square of their depth. So the depth is checked before protobuf sees the text.
bool is_too_deep(std::string_view json) {
  int depth = 0;
  char open_quote = 0;
  for (std::size_t at = 0; at < json.size() && depth <= kMaxJsonDepth; ++at) {
    const char letter = json[at];
    if (open_quote != 0) {
      if (letter == '\\') ++at;
      if (letter == open_quote) open_quote = 0;
    } else if (letter == '"' || letter == '\'') {
      open_quote = letter;
    } else if (letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
  return depth > kMaxJsonDepth;
}

pb::util::TypeResolver* types() {
  static const std::unique_ptr<pb::util::TypeResolver> all{
      pb::util::NewTypeResolverForDescriptorPool(kTypePrefix,
                                                 pb::DescriptorPool::generated_pool())};
  return all.get();
}

std::string url_of(const pb::Descriptor& type) { return kTypePrefix + ("/" + type.full_name()); }

enum class Form { kIndented, kLine, kSparse };

std::string print(const pb::Message& message, const pb::Descriptor& shape, Form form) {
  pb::util::JsonPrintOptions options;
  options.add_whitespace = form == Form::kIndented;
  options.always_print_primitive_fields = form != Form::kSparse;
  std::string json;
  const auto status = pb::util::BinaryToJsonString(types(), url_of(shape), canonical_bytes(message),
                                                   &json, options);
  if (!status.ok()) throw failure("cannot write JSON: {}", status.ToString());
  return json;
}

}  // namespace

std::string to_json(const pb::Message& message) {
  return print(message, *message.GetDescriptor(), Form::kIndented);
}

std::string to_json_line(const pb::Message& message) {
  return print(message, *message.GetDescriptor(), Form::kLine) + "\n";
}

std::string to_sparse_json(const pb::Message& message) {
  return to_sparse_json(message, *message.GetDescriptor());
}

std::string to_sparse_json(const pb::Message& message, const pb::Descriptor& shape) {
  return print(message, shape, Form::kSparse);
}

void from_json(const std::string& json, pb::Message& message) {
  from_json(json, message, *message.GetDescriptor());
}

void from_json(const std::string& json, pb::Message& message, const pb::Descriptor& shape) {
  if (is_too_deep(json)) {
    throw failure("the JSON is nested deeper than the limit of {} levels", kMaxJsonDepth);
  }
  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  std::string bytes;
  if (!pb::util::JsonToBinaryString(types(), url_of(shape), json, &bytes, options).ok() ||
      !message.ParseFromString(bytes)) {
    throw failure("not a valid {} in JSON", shape.full_name());
  }
}

std::string canonical_bytes(const pb::Message& message) {
  std::string bytes;
  pb::io::StringOutputStream stream{&bytes};
  pb::io::CodedOutputStream coded{&stream};
  coded.SetSerializationDeterministic(true);
  message.SerializeToCodedStream(&coded);
  coded.Trim();
  return bytes;
}

}  // namespace allot::api
