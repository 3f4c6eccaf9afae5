#include "api/json.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <memory>

#include "errors/error.h"

namespace allot {
namespace {

namespace pb = google::protobuf;

constexpr int kDeepestJson = 100;

// protobuf bounds the depth of objects, but its time grows with the square of the depth of lists.
bool is_too_deep(std::string_view json) {
  int depth = 0;
  char open_quote = 0;
  for (std::size_t at = 0; at < json.size() && depth <= kDeepestJson; ++at) {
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
  return depth > kDeepestJson;
}

std::string print(const pb::Message& message, bool indented, bool empty_fields = true) {
  static const std::unique_ptr<pb::util::TypeResolver> types{
      pb::util::NewTypeResolverForDescriptorPool("allot", pb::DescriptorPool::generated_pool())};
  pb::util::JsonPrintOptions options;
  options.add_whitespace = indented;
  options.always_print_primitive_fields = empty_fields;
  std::string json;
  const auto status = pb::util::BinaryToJsonString(types.get(), "allot/" + message.GetTypeName(),
                                                   canonical_bytes(message), &json, options);
  if (!status.ok()) throw failure("cannot write JSON: {}", status.ToString());
  return json;
}

}  // namespace

std::string to_json(const pb::Message& message) { return print(message, true); }

std::string to_json_line(const pb::Message& message) { return print(message, false) + "\n"; }

std::string to_sparse_json(const pb::Message& message) { return print(message, false, false); }

void from_json(const std::string& json, pb::Message& message) {
  if (is_too_deep(json))
    throw failure("the JSON is nested deeper than the limit of {} levels", kDeepestJson);
  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = pb::util::JsonStringToMessage(json, &message, options);
  if (!status.ok()) throw failure("not a valid {} in JSON", message.GetTypeName());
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

}  // namespace allot
