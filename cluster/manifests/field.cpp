#include "cluster/manifests/field.h"

#include <google/protobuf/message.h>

#include "api/values.h"
#include "lib/text/strings.h"

namespace allot::cluster {
namespace {

namespace pb = google::protobuf;
using Type = YamlNode::Type;
using Kind = pb::FieldDescriptor;

constexpr std::size_t kLongestKeyShown = 64;

const std::string& checked_text(const Field& field, const std::string& text) {
  if (!pb::internal::IsStructurallyValidUTF8(text) || text.find('\0') != std::string::npos) {
    throw field.refusal("{} is not UTF-8 text; save the file as UTF-8", quote(text));
  }
  return text;
}

const std::string& text_of(const Field& field) {
  if (field.node().type == Type::kNull) throw field.refusal("has no value; give one, or \"\"");
  if (field.node().type != Type::kScalar) throw field.refusal("takes a single value");
  return checked_text(field, field.node().text);
}

template <typename Number>
Number number_of(const Field& field) {
  const std::string_view text = trim(text_of(field));
  if (const auto number = to_number<Number>(text)) return *number;
  const auto real = to_number<double>(text);
  if (real && *real < 0 && std::is_unsigned_v<Number>) {
    throw field.refusal("{} is negative; give 0 or more", quote(text));
  }
  if (real && std::abs(*real) > std::numeric_limits<Number>::max()) {
    throw field.refusal("{} is far too large", quote(text));
  }
  throw field.refusal("{} is not a whole number; write it in plain digits", quote(text));
}

void read_value(const Field& field, pb::Message& message, const Kind* kind) {
  const pb::Reflection& out = *message.GetReflection();
  switch (kind->cpp_type()) {
    case Kind::CPPTYPE_MESSAGE:
      return read_message(field, *out.MutableMessage(&message, kind));
    case Kind::CPPTYPE_INT32:
      return out.SetInt32(&message, kind, number_of<std::int32_t>(field));
    case Kind::CPPTYPE_UINT32:
      return out.SetUInt32(&message, kind, number_of<std::uint32_t>(field));
    case Kind::CPPTYPE_BOOL: {
      const std::string& text = text_of(field);
      return out.SetBool(&message, kind, field.check([&] { return api::parse_switch(text); }));
    }
    default:
      return out.SetString(&message, kind, text_of(field));
  }
}

void require_map(const Field& field) {
  if (field.node().type == Type::kMap) return;
  throw field.refusal("takes \"name: value\" lines, with a space after each colon and no dashes");
}

void read_map(const Field& field, pb::Message& message, const Kind* kind) {
  require_map(field);
  for (const YamlNode& child : field.node().children) {
    pb::Message& entry = *message.GetReflection()->AddMessage(&message, kind);
    entry.GetReflection()->SetString(&entry, kind->message_type()->map_key(),
                                     checked_text(field.entry(child), child.key));
    read_value(field.entry(child), entry, kind->message_type()->map_value());
  }
}

void read_list(const Field& field, pb::Message& message, const Kind* kind) {
  if (field.node().type != Type::kList) throw field.refusal("takes a list; write it like [a, b]");
  const pb::Reflection& out = *message.GetReflection();
  for (std::size_t index = 0; index < field.node().children.size(); ++index) {
    const Field item = field.item(index);
    if (kind->cpp_type() != Kind::CPPTYPE_MESSAGE) {
      out.AddString(&message, kind, text_of(item));
      continue;
    }
    pb::Message& entry = *out.AddMessage(&message, kind);
    const Kind* name = entry.GetDescriptor()->FindFieldByName("name");
    if (item.node().type == Type::kScalar && name != nullptr) {
      read_value(item, entry, name);  // a name alone
    } else {
      read_message(item, entry);
    }
  }
}

}  // namespace

Field Field::entry(const YamlNode& child) const {
  Field inner = *this;
  inner.node_ = &child;
  inner.path_ += (path_.empty() ? "" : ".") + printable(child.key, kLongestKeyShown);
  return inner;
}

Field Field::operator[](std::string_view key) const {
  if (const YamlNode* child = node_->find(key)) return entry(*child);
  Field absent = *this;
  absent.path_ += (path_.empty() ? "" : ".") + printable(key, kLongestKeyShown);
  return absent;
}

Field Field::item(std::size_t index) const {
  Field inner = *this;
  inner.node_ = &node_->children.at(index);
  inner.path_ += fmt::format("[{}]", index);
  return inner;
}

std::string Field::place() const {
  return fmt::format("{}:{}: {}{}{}", file_, node_->line, document_, path_.empty() ? "" : ": ",
                     path_);
}

void read_message(const Field& field, pb::Message& message,
                  std::initializer_list<std::string_view> others) {
  require_map(field);
  const pb::Descriptor& type = *message.GetDescriptor();
  for (const YamlNode& child : field.node().children) {
    if (std::ranges::count(others, child.key) > 0) continue;
    const Kind* kind = type.FindFieldByCamelcaseName(child.key);
    if (kind == nullptr || child.key == "generation") {
      std::vector<std::string_view> known;
      for (int next = 0; next < type.field_count(); ++next) {
        if (type.field(next)->name() != "generation")
          known.push_back(type.field(next)->json_name());
      }
      throw field.entry(child).refusal("unknown field; {}", did_you_mean(child.key, known));
    }
    if (child.type == Type::kNull) continue;
    (kind->is_map()        ? read_map
     : kind->is_repeated() ? read_list
                           : read_value)(field.entry(child), message, kind);
  }
}

}  // namespace allot::cluster
