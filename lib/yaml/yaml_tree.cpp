#include "lib/yaml/yaml_tree.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <istream>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "lib/errors/error.h"

namespace allot {
namespace {

using Type = YamlNode::Type;
using namespace std::string_view_literals;

// White space. NUL is included because UTF-16 and UTF-32 pad ASCII characters with it.
constexpr std::string_view kBlanks = " \t\r\n\0"sv;

// Builds the tree from the parser's events, so that a limit stops the parse as it is crossed.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, YamlLimits limits) : file_(file), limits_(limits) {}
  YamlNode take_document() { return std::exchange(document_, {}); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp starts documents forever at a token that it cannot place, such as a stray comma.
    if (mark.pos == last_start_) throw error_at(mark.line + 1, "stray text; check the YAML syntax");
    last_start_ = mark.pos;
    anchors_.clear();
    nodes_before_document_ = nodes_;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open({.line = mark.line + 1}, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    open({.type = Type::kScalar, .line = mark.line + 1, .text = value}, anchor);
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw error_at(mark.line + 1, "an alias is inside its own anchor");
    count(found->second, open_.size(), mark.line + 1);
    attach(found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open({.type = Type::kList, .line = mark.line + 1}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open({.type = Type::kMap, .line = mark.line + 1}, anchor);
  }
  void OnMapEnd() override { close(); }

  // Call this before the parser reads `text`. It throws if the parser has read more than
  // `limits.value` since its last event, which bounds the parser's memory.
  void count_lookahead(std::span<const char> text) {
    if (lookahead_bytes_ > limits_.value) {
      throw error_at(line_,
                     fmt::format("the value or comment from here on is longer than the limit "
                                 "of {} KiB",
                                 limits_.value >> 10));
    }
    lookahead_bytes_ += std::ranges::count_if(
        text, [](char byte) { return kBlanks.find(byte) == std::string_view::npos; });
  }

  Error error_at(int line, std::string_view reason) const {
    return bad_input("{}:{}: {}", file_, line, reason);
  }

 private:
  struct OpenNode {
    YamlNode node;
    YAML::anchor_t anchor;
    std::optional<YamlNode> key{};  // read, and waiting for its value
    std::set<std::string> keys{};
    std::vector<YamlNode> merged{};
  };

  void count(const YamlNode& node, std::size_t depth, int line) {
    lookahead_bytes_ = 0;
    line_ = line;
    if (depth >= kDeepestYaml) {
      throw error_at(line, fmt::format("nested deeper than the limit of {} levels", kDeepestYaml));
    }
    text_ += node.text.size() + node.key.size();
    if (++nodes_ > limits_.nodes || text_ > limits_.text) {
      throw error_at(line,
                     fmt::format("more than the limit of {} values or {} KiB of text, counting "
                                 "what aliases expand to",
                                 limits_.nodes, limits_.text >> 10));
    }
    if (nodes_ - nodes_before_document_ > limits_.nodes_in_document) {
      throw error_at(line, fmt::format("more than the limit of {} values in one document",
                                       limits_.nodes_in_document));
    }
    for (const YamlNode& child : node.children) count(child, depth + 1, line);
  }

  void open(YamlNode node, YAML::anchor_t anchor) {
    count(node, open_.size(), node.line);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    OpenNode done = std::move(open_.back());
    open_.pop_back();
    for (YamlNode& entry : done.merged) {
      if (done.keys.insert(entry.key).second) done.node.children.push_back(std::move(entry));
    }
    if (done.anchor != YAML::NullAnchor) anchors_[done.anchor] = done.node;
    attach(std::move(done.node));
  }

  void attach(YamlNode node) {
    if (open_.empty()) {
      document_ = std::move(node);
      return;
    }
    OpenNode& parent = open_.back();
    if (parent.node.type == Type::kList) {
      parent.node.children.push_back(std::move(node));
    } else if (const auto key = std::exchange(parent.key, std::nullopt)) {
      add_entry(parent, *key, std::move(node));
    } else {
      parent.key = std::move(node);
    }
  }

  void add_entry(OpenNode& map, const YamlNode& key, YamlNode value) const {
    if (key.type != Type::kScalar) throw error_at(key.line, "a key must be plain text");
    if (key.text == "<<") {
      const auto sources = value.type == Type::kList ? value.children : std::vector{value};
      for (const YamlNode& source : sources) {
        if (source.type != Type::kMap) throw error_at(key.line, "\"<<\" takes a map to merge");
        map.merged.insert(map.merged.end(), source.children.begin(), source.children.end());
      }
      return;
    }
    if (!map.keys.insert(key.text).second) {
      throw error_at(key.line, fmt::format("{} is already given on line {}; keep one",
                                           quote(key.text), map.node.find(key.text)->line));
    }
    value.key = key.text;
    value.line = key.line;
    map.node.children.push_back(std::move(value));
  }

  const std::string& file_;
  YamlLimits limits_;
  YamlNode document_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  std::size_t nodes_ = 0;
  std::size_t nodes_before_document_ = 0;
  std::size_t text_ = 0;
  std::size_t lookahead_bytes_ = 0;  // bytes read since the last value, which was on `line_`
  int line_ = 1;
  int last_start_ = -1;
};

// Hands the text to the parser a piece at a time, so that the builder can stop it between events.
class ChunkedInput final : public std::streambuf {
 public:
  ChunkedInput(std::span<char> text, TreeBuilder& builder) : rest_(text), builder_(builder) {}

 private:
  static constexpr std::size_t kChunkSize = 4096;

  int_type underflow() override {
    if (rest_.empty()) return traits_type::eof();
    const std::span<char> chunk = rest_.first(std::min(rest_.size(), kChunkSize));
    builder_.count_lookahead(chunk);
    rest_ = rest_.subspan(chunk.size());
    setg(chunk.data(), chunk.data(), chunk.data() + chunk.size());
    return traits_type::to_int_type(chunk.front());
  }

  std::span<char> rest_;
  TreeBuilder& builder_;
};

}  // namespace

const YamlNode* YamlNode::find(std::string_view child_key) const {
  const auto found = std::ranges::find(children, child_key, &YamlNode::key);
  return found == children.end() ? nullptr : &*found;
}

std::vector<YamlNode> parse_yaml(const std::string& text, const std::string& file,
                                 YamlLimits limits) {
  std::vector<YamlNode> documents;
  for_each_yaml_document(text, file, limits,
                         [&](YamlNode one) { documents.push_back(std::move(one)); });
  return documents;
}

void for_each_yaml_document(const std::string& text, const std::string& file, YamlLimits limits,
                            const std::function<void(YamlNode)>& visit) {
  TreeBuilder builder{file, limits};
  // yaml-cpp does not end a line at a lone CR, so a comment would swallow the whole file.
  std::string lines = text;
  if (lines.find('\n') == std::string::npos) std::replace(lines.begin(), lines.end(), '\r', '\n');
  ChunkedInput input{lines, builder};
  std::istream stream{&input};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) visit(builder.take_document());
  } catch (const YAML::Exception& error) {
    throw builder.error_at(
        error.mark.line + 1,
        fmt::format("not valid YAML ({}); check the quotes, brackets and "
                    "indentation, which takes plain spaces: no tabs or no-break spaces",
                    quote(error.msg)));
  }
}

}  // namespace allot
