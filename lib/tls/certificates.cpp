#include "lib/tls/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <vector>

#include "lib/errors/error.h"
#include "lib/tls/identity.h"
#include "lib/tls/secrets.h"

namespace allot {
namespace {

// Certificates are backdated, so that they work at once on a machine whose clock is behind.
constexpr std::chrono::seconds kBackdating = std::chrono::hours{24};
constexpr Duration kAuthorityLifetime = std::chrono::years{30};

template <typename Type, auto Free>
struct Deleter {
  void operator()(Type* handle) const { Free(handle); }
};
template <typename Type, auto Free>
using Owned = std::unique_ptr<Type, Deleter<Type, Free>>;
using Bio = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Request = Owned<X509_REQ, X509_REQ_free>;
using Certificate = Owned<X509, X509_free>;
using Extensions = std::vector<std::pair<int, std::string>>;

void require(bool done, std::string_view what) {
  if (done) return;
  ERR_clear_error();  // or gRPC would find the error on this thread
  throw failure("{} is not valid", what);
}

template <typename Handle, auto Read>
Handle read_pem(const std::string& text, std::string_view what) {
  const Bio source{BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))};
  Handle handle{Read(
      source.get(), nullptr, [](char*, int, int, void*) { return 0; }, nullptr)};
  require(handle != nullptr, what);
  return handle;
}

Key read_key(const std::string& text) {
  return read_pem<Key, PEM_read_bio_PrivateKey>(text, "the key");
}

Certificate read_certificate(const std::string& text) {
  return read_pem<Certificate, PEM_read_bio_X509>(text, "the certificate");
}

Key key_of_request(const std::string& text) {
  const auto request = read_pem<Request, PEM_read_bio_X509_REQ>(text, "the signing request");
  Key key{X509_REQ_get_pubkey(request.get())};
  require(key && X509_REQ_verify(request.get(), key.get()) == 1, "the request's signature");
  return key;
}

template <typename Write>
std::string write_to_string(const Write& write) {
  const Bio sink{BIO_new(BIO_s_mem())};
  require(write(sink.get()) == 1, "what was to be written");
  char* data = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(sink.get(), &data));
  return {data, size};
}

// Makes a certificate for `key`, in PEM. If `issuer` is null, it is self-signed.
std::string make_certificate(EVP_PKEY* key, const std::string& name, Duration lifetime,
                             const Extensions& extensions, X509* issuer, EVP_PKEY* issuers_key) {
  const Certificate owned{X509_new()};
  X509* made = owned.get();
  if (issuer == nullptr) issuer = made;
  constexpr int kHexadecimal = 16;
  bool done =
      X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made),
                              std::stoull(random_hex(8), nullptr, kHexadecimal)) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -kBackdating.count()) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made), lifetime / std::chrono::seconds{1}) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(made, key) == 1;
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension{
        X509V3_EXT_conf_nid(nullptr, nullptr, kind, value.c_str())};
    done = done && extension && X509_add_ext(made, extension.get(), -1) == 1;
  }
  require(done && X509_sign(made, issuers_key, EVP_sha256()) > 0, "the new certificate");
  return write_to_string([&](BIO* sink) { return PEM_write_bio_X509(sink, made); });
}

WallTime time_of(const ASN1_TIME* time) {
  std::tm parts{};
  require(ASN1_TIME_to_tm(time, &parts) == 1, "the certificate's date");
  return WallTime{std::chrono::seconds{::timegm(&parts)}};
}

}  // namespace

std::string new_key() {
  const Key key{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")};
  require(key != nullptr, "the new key");
  return write_to_string([&](BIO* sink) {
    return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string signing_request(const std::string& key) {
  const Key own = read_key(key);
  const Request request{X509_REQ_new()};
  require(X509_REQ_set_pubkey(request.get(), own.get()) == 1 &&
              X509_REQ_sign(request.get(), own.get(), EVP_sha256()) > 0,
          "the signing request");
  return write_to_string([&](BIO* sink) { return PEM_write_bio_X509_REQ(sink, request.get()); });
}

std::string key_id_of_request(const std::string& request) {
  const Key key = key_of_request(request);
  return digest(write_to_string([&](BIO* sink) { return i2d_PUBKEY_bio(sink, key.get()); }));
}

std::string fingerprint(const std::string& certificate) {
  const Certificate read = read_certificate(certificate);
  return digest(write_to_string([&](BIO* sink) { return i2d_X509_bio(sink, read.get()); }));
}

Validity validity_of(const std::string& certificate) {
  const Certificate read = read_certificate(certificate);
  const WallTime made_at = time_of(X509_get0_notBefore(read.get())) + kBackdating;
  const WallTime ends_at = time_of(X509_get0_notAfter(read.get()));
  return {made_at + (ends_at - made_at) / 2, ends_at};
}

struct Authority::Signer {
  std::shared_ptr<X509> certificate;
  std::shared_ptr<EVP_PKEY> key;
};

Authority::Authority(std::string certificate, const std::string& key)
    : certificate_(std::move(certificate)),
      signer_(std::make_shared<Signer>(Signer{read_certificate(certificate_), read_key(key)})) {}

std::string Authority::self_signed_certificate(const std::string& key) {
  const Key own = read_key(key);
  return make_certificate(own.get(), "allot fleet " + random_hex(4), kAuthorityLifetime,
                          {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                           {NID_key_usage, "critical,keyCertSign"}},
                          nullptr, own.get());
}

std::string Authority::sign(const std::string& request, const std::string& name,
                            Duration lifetime) const {
  return make_certificate(
      key_of_request(request).get(), name, lifetime,
      {{NID_basic_constraints, "critical,CA:FALSE"}, {NID_ext_key_usage, "clientAuth"}},
      signer_->certificate.get(), signer_->key.get());
}

std::string Authority::sign_server(const std::string& request) const {
  return make_certificate(key_of_request(request).get(), kHubServerName, kAuthorityLifetime,
                          {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_ext_key_usage, "serverAuth"},
                           {NID_subject_alt_name, fmt::format("DNS:{}", kHubServerName)}},
                          signer_->certificate.get(), signer_->key.get());
}

}  // namespace allot
