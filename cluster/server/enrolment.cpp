#include "cluster/server/enrolment.h"

#include "api/json.h"
#include "api/values.h"
#include "cluster/manifests/checks.h"
#include "lib/files/files.h"
#include "lib/tls/join_token.h"
#include "lib/tls/secrets.h"

namespace allot::cluster {
namespace {

constexpr const char* kAdministrator = "admin";
constexpr Duration kContextLifetime = std::chrono::days{365};
constexpr Duration kDefaultTokenLifetime = std::chrono::hours{24};
constexpr std::size_t kMostGrants = 50'000;
constexpr std::size_t kLargestJoin = std::size_t{32} << 10;

void check_room(const Grants& grants) {
  if (grants.all().size() >= kMostGrants)
    throw failure("the limit is {}; delete some", kMostGrants);
}

bool is_current(const std::string& text, const std::string& address, const Authority& authority) {
  try {
    api::Context context;
    api::from_json(text, context);
    return context.authority() == authority.certificate() &&
           std::ranges::count(context.hubs(), address) > 0 &&
           wall_now() < validity_of(context.certificate()).renew_at;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Caller Enrolment::caller(const std::string& peer, WallTime now) const {
  if (peer == kAdministrator) return {};
  if (const api::StoredGrant* context = fleet_.contexts.find(peer, now)) return {context->tenant()};
  if (fleet_.registry.with_key(peer) != nullptr) throw denied("a node may only report on itself");
  throw denied(
      "these credentials are missing, revoked or unknown; ask an administrator for new ones");
}

api::Certificate Enrolment::sign(const std::string& request, const std::string& name,
                                 Duration lifetime) const {
  api::Certificate certificate;
  certificate.set_text(authority_.sign(request, name, lifetime));
  return certificate;
}

api::Token Enrolment::create_token(const api::TokenRequest& request, WallTime now) {
  const Duration lifetime = request.ttl().empty()
                                ? kDefaultTokenLifetime
                                : at_place("--ttl", [&] { return parse_duration(request.ttl()); });
  if (lifetime < std::chrono::seconds{1})
    throw bad_input("--ttl: give 1s or more; every token expires");
  check_labels(api::sorted(request.labels()));
  check_room(fleet_.tokens);
  JoinToken token;
  do {
    token = JoinToken::make(fingerprint(authority_.certificate()));
  } while (fleet_.tokens.all().contains(token.id));
  api::StoredGrant grant;
  grant.set_expires(to_seconds(now + lifetime));
  grant.set_secret_digest(digest(token.secret));
  *grant.mutable_labels() = request.labels();
  fleet_.tokens.put(token.id, std::move(grant));
  api::Token reply;
  reply.set_text(token.text());
  return reply;
}

api::Certificate Enrolment::join(const api::JoinRequest& request, Moment now) {
  if (request.ByteSizeLong() > kLargestJoin) throw bad_input("the request is too large");
  const JoinToken token = JoinToken::parse(request.token());
  const api::StoredGrant* grant = fleet_.tokens.find(token.id, now.wall);
  // Digests are compared, so the time that it takes tells nothing of the secret.
  if (grant == nullptr || grant->secret_digest() != digest(token.secret)) {
    throw denied("the token is wrong, expired or revoked; make another with 'allot token create'");
  }
  const std::string key_id = key_id_of_request(request.signing_request());
  if (fleet_.gone.find(key_id, now.wall) != nullptr || fleet_.contexts.all().contains(key_id)) {
    throw denied("this node was deleted; run 'allot leave' on it, then join again");
  }
  const api::Labels labels =
      api::sorted(grant->labels().empty() ? request.labels() : grant->labels());
  check_labels(labels);
  const std::string name = api::parse_node_name(request.name());
  if (fleet_.registry.join(name, key_id, labels, now)) fleet_.rollouts.initialize_node(name);
  return sign(request.signing_request(), key_id, node_lifetime_);
}

void Enrolment::grant_context(const std::string& key_id, const std::string& tenant, WallTime now) {
  api::StoredGrant grant;
  grant.set_expires(to_seconds(now + kContextLifetime));
  grant.set_tenant(tenant);
  fleet_.contexts.put(key_id, std::move(grant));
}

api::Certificate Enrolment::renew(const std::string& peer, const api::SigningRequest& request,
                                  WallTime now) {
  const bool is_node = fleet_.registry.with_key(peer) != nullptr;
  const Caller who = is_node ? Caller{} : caller(peer, now);
  if (peer != kAdministrator && key_id_of_request(request.text()) != peer) {
    throw denied("a certificate is renewed only for its own key");
  }
  if (who.tenant) grant_context(peer, *who.tenant, now);
  return sign(request.text(), peer, is_node ? node_lifetime_ : kContextLifetime);
}

api::Certificate Enrolment::create_context(const api::SigningRequest& request, WallTime now) {
  if (fleet_.tenants.find(request.tenant()) == nullptr) {
    throw bad_input("there is no tenant {}; see 'allot get tenants'", quote(request.tenant()));
  }
  const std::string key_id = key_id_of_request(request.text());
  if (fleet_.registry.with_key(key_id) != nullptr) throw bad_input("that key is a node's");
  check_room(fleet_.contexts);
  grant_context(key_id, request.tenant(), now);
  return sign(request.text(), key_id, kContextLifetime);
}

void keep_admin_context(const std::string& folder, const std::string& address,
                        const Authority& authority) {
  const std::string path = folder + "/admin.conf";
  if (is_current(read_if_present(path).value_or(""), address, authority)) return;
  api::Context context;
  context.add_hubs(address);
  context.set_authority(authority.certificate());
  context.set_key(new_key());
  context.set_certificate(
      authority.sign(signing_request(context.key()), kAdministrator, kContextLifetime));
  replace_file(path, api::to_json(context), Survives::kPowerCut, 0600);
}

}  // namespace allot::cluster
