#include "agent/config/settings_file.h"

#include <algorithm>

#include "agent/config/keys.h"
#include "agent/config/kubelet_keys.h"
#include "api/values.h"
#include "lib/errors/error.h"
#include "lib/text/strings.h"
#include "lib/yaml/yaml_tree.h"

namespace allot::agent {
namespace {

using Type = YamlNode::Type;

constexpr std::string_view kKubeletKind = "KubeletConfiguration";

class DocumentReader {
 public:
  DocumentReader(const std::string& file, Assignments& out) : file_(file), out_(out) {}

  void read_own(const YamlNode& document) {
    std::map<std::string_view, const YamlNode*> seen;
    for (const YamlNode& entry : document.children) {
      const Key& key = at_place(place(entry), [&] { return std::cref(find_key(entry.key)); });
      const auto [first, fresh] =
          seen.emplace(key.same_as.empty() ? key.name : key.same_as, &entry);
      if (!fresh) {
        throw bad_input("{}: {} is the same setting as {} on line {}; keep one", place(entry),
                        entry.key, first->second->key, first->second->line);
      }
      read_value(key, entry);
    }
  }

  void read_kubelet(const YamlNode& document) {
    // kubelet fills in its default thresholds after the main file and before the drop-ins.
    if (std::ranges::count(out_, kKubeletRead, &Assignment::key) == 0) {
      out_.push_back({kKubeletRead, "", "", place(document)});
      const YamlNode* hard = document.find("evictionHard");
      if (hard != nullptr && hard->type != Type::kNull && !merges_defaults(document)) {
        out_.push_back({kKubeletThresholds, "", "", place(*hard)});
      }
    }
    for (const YamlNode& entry : document.children) {
      if (std::ranges::count(kubelet_keys(), entry.key) == 0) throw not_kubelets(entry);
      if (std::ranges::count(all_keys(), entry.key, &Key::name) == 0) continue;
      if (entry.type == Type::kNull) take_back(entry);
      read_value(find_key(entry.key), entry);
    }
  }

  std::string place(const YamlNode& node) const { return fmt::format("{}:{}", file_, node.line); }

 private:
  bool merges_defaults(const YamlNode& document) const {
    const YamlNode* merge = document.find("mergeDefaultEvictionSettings");
    return merge != nullptr && merge->type != Type::kNull &&
           at_place(place(*merge), [&] { return api::parse_switch(merge->text); });
  }

  Error not_kubelets(const YamlNode& entry) const {
    if (std::ranges::count(all_keys(), entry.key, &Key::name) > 0) {
      return bad_input("{}: {} is allot's own key; put it in a file or document of its own",
                       place(entry), quote(entry.key));
    }
    return bad_input("{}: unknown key {}; {}", place(entry), quote(entry.key),
                     did_you_mean(entry.key, kubelet_keys()));
  }

  // A kubelet drop-in is a merge patch, in which null deletes what came before.
  void take_back(const YamlNode& entry) {
    const auto first = std::ranges::find(out_, kKubeletRead, &Assignment::key);
    out_.erase(std::remove_if(first, out_.end(),
                              [&](const Assignment& earlier) { return earlier.key == entry.key; }),
               out_.end());
  }

  std::string scalar(const Key& key, const YamlNode& node) const {
    if (node.type == Type::kScalar) return std::string(trim(node.text));
    throw bad_input("{}: {} needs a single value here; it is written like {}", place(node),
                    key.name, key.example);
  }

  void read_value(const Key& key, const YamlNode& value) {
    const bool holds_map = key.shape == Shape::kMap || key.shape == Shape::kThresholds;
    if (value.type == Type::kNull) return;
    if (value.type == Type::kMap && holds_map) {
      for (const YamlNode& item : value.children) {
        const auto text =
            item.type == Type::kNull ? std::nullopt : std::optional{scalar(key, item)};
        out_.push_back({std::string(key.name), item.key, text, place(item)});
      }
      return;
    }
    std::string text;
    if (value.type == Type::kList && key.shape == Shape::kList) {
      for (const YamlNode& item : value.children) text += scalar(key, item) + ",";
    } else if (value.type == Type::kList && holds_map) {
      throw bad_input("{}: {} takes \"name: value\" lines, not a list; remove the dashes",
                      place(value), key.name);
    } else {
      text = scalar(key, value);
    }
    std::ranges::move(assignments_from_text(key, text, place(value)), std::back_inserter(out_));
  }

  const std::string& file_;
  Assignments& out_;
};

}  // namespace

void read_documents(const std::string& text, const std::string& file, Assignments& assignments) {
  DocumentReader reader{file, assignments};
  const YamlNode* skipped = nullptr;
  bool read_any = false;
  const auto documents = parse_yaml(text, file);
  for (const YamlNode& document : documents) {
    if (document.type == Type::kNull) continue;
    if (document.type != Type::kMap) {
      throw bad_input("{}: {} is not a setting; write \"key: value\", with a space after the colon",
                      reader.place(document), quote(document.text));
    }
    const YamlNode* kind = document.find("kind");
    if (kind == nullptr) {
      reader.read_own(document);
    } else if (kind->text == kKubeletKind) {
      reader.read_kubelet(document);
    } else {
      skipped = kind;
      continue;
    }
    read_any = true;
  }
  // Passing over a whole file in silence would hide a misspelt kind.
  if (skipped != nullptr && !read_any) {
    throw bad_input("{}: kind {} holds no settings; write \"kind: {}\", or no kind for allot's own",
                    reader.place(*skipped), quote(skipped->text), kKubeletKind);
  }
}

Assignments read_settings(const YamlNode& map, const std::string& file) {
  Assignments assignments;
  DocumentReader{file, assignments}.read_own(map);
  return assignments;
}

}  // namespace allot::agent
