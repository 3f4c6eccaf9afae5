#include "reporters/kubernetes/kubeconfig.h"

#include <google/protobuf/wrappers.pb.h>

#include "api/json.h"
#include "lib/errors/error.h"
#include "lib/files/files.h"
#include "lib/text/strings.h"
#include "lib/yaml/yaml_tree.h"

namespace allot::reporters {
namespace {

std::string text_of(const YamlNode& parent, std::string_view key) {
  const YamlNode* node = parent.find(key);
  return node == nullptr ? "" : node->text;
}

class Kubeconfig {
 public:
  Kubeconfig(const std::string& text, const std::string& path, const FileReader& read)
      : path_(path), read_(read), documents_(parse_yaml(text, path)) {
    if (documents_.empty() || documents_[0].find("clusters") == nullptr) {
      throw bad_input("{} lists no clusters, so it is not a kubeconfig", path);
    }
  }

  ClusterAccess access() const {
    const YamlNode& context = entry("context", text_of(documents_[0], "current-context"));
    const YamlNode& cluster = entry("cluster", text_of(context, "cluster"));
    const YamlNode& user = entry("user", text_of(context, "user"));
    ClusterAccess access{server_of(cluster),
                         token_of(user),
                         {pem(cluster, "certificate-authority"), pem(user, "client-certificate"),
                          pem(user, "client-key")}};
    if (access.token.empty() && (access.tls.certificate.empty() || access.tls.key.empty())) {
      throw bad_input(
          "{}:{}: give the user a token, a tokenFile, or a client certificate and key; "
          "allot runs no credential plugin",
          path_, user.line);
    }
    return access;
  }

 private:
  // Finds the cluster, context or user with this name. An empty name matches a list's only entry.
  const YamlNode& entry(const std::string& kind, const std::string& name) const {
    if (const YamlNode* list = documents_[0].find(kind + "s")) {
      for (const YamlNode& item : list->children) {
        const bool meant =
            name.empty() ? list->children.size() == 1 : text_of(item, "name") == name;
        if (meant && item.find(kind) != nullptr) return *item.find(kind);
      }
    }
    throw bad_input("{} has no {} named {}; check current-context", path_, kind, quote(name));
  }

  std::string server_of(const YamlNode& cluster) const {
    std::string server = text_of(cluster, "server");
    while (server.ends_with('/')) server.pop_back();
    constexpr std::string_view kLoopback = "http://127.0.0.1:";
    const bool local = server.starts_with(kLoopback) &&
                       to_number<std::uint16_t>(std::string_view(server).substr(kLoopback.size()));
    if ((!server.starts_with("https://") && !local) ||
        lower_case(text_of(cluster, "insecure-skip-tls-verify")) == "true") {
      throw bad_input(
          "{}:{}: allot always verifies the server; give an https address and its "
          "certificate-authority, without insecure-skip-tls-verify",
          path_, cluster.line);
    }
    return server;
  }

  std::string token_of(const YamlNode& user) const {
    const std::string file = text_of(user, "tokenFile");
    std::string token{trim(file.empty() ? text_of(user, "token") : read_named(user, "tokenFile"))};
    if (!std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter <= '~'; })) {
      throw bad_input("{}:{}: the token is not one word of plain ASCII", path_, user.line);
    }
    return token;
  }

  std::string pem(const YamlNode& parent, const std::string& key) const {
    std::string data;
    const std::string folded = text_of(parent, key + "-data");
    for (const std::string_view piece : split(folded, " \n")) data += piece;
    if (data.empty()) return text_of(parent, key).empty() ? "" : read_named(parent, key);
    google::protobuf::BytesValue decoded;
    // protobuf's JSON carries bytes in base64, so its parser serves as the decoder.
    if (outcome_of([&] { api::from_json(fmt::format("{:?}", data), decoded); })) {
      throw bad_input("{}:{}: {}-data is not base64", path_, parent.line, key);
    }
    return decoded.value();
  }

  // Reads the file that `key` names. An error does not show the file's name, because users often
  // paste a key or a token there by mistake.
  std::string read_named(const YamlNode& parent, const std::string& key) const {
    const std::string file = text_of(parent, key);
    try {
      return read_(file.starts_with('/') ? file : fmt::format("{}/{}", parent_of(path_), file));
    } catch (const Error&) {
      throw bad_input("{}:{}: {} must name a readable file of up to 1 MiB", path_,
                      parent.find(key)->line, key);
    }
  }

  std::string path_;
  const FileReader& read_;
  std::vector<YamlNode> documents_;
};

}  // namespace

ClusterAccess parse_kubeconfig(const std::string& text, const std::string& path,
                               const FileReader& read) {
  return Kubeconfig{text, path, read}.access();
}

ClusterAccess read_kubeconfig(const std::string& path) {
  ClusterAccess access;
  const auto read = [](const std::string& named) { return read_file(named, std::size_t{1} << 20); };
  // A file that cannot be read counts as bad settings too.
  as_bad_input([&] { access = parse_kubeconfig(read_file(path, kLargestYamlFile), path, read); });
  return access;
}

}  // namespace allot::reporters
