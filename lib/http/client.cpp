#include "lib/http/client.h"

#include <curl/curl.h>

#include <algorithm>

#include "lib/errors/error.h"

namespace allot {
namespace {

struct Sink {
  std::string& body;
  std::size_t largest;
};

std::size_t append_body(char* data, std::size_t size, std::size_t count,
                        void* destination) noexcept {
  const auto& [body, largest] = *static_cast<Sink*>(destination);
  if (body.size() + size * count > largest) return 0;
  body.append(data, size * count);
  return size * count;
}

void set_pem(CURL* handle, CURLoption option, const std::string& pem) {
  if (pem.empty()) return;
  curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
  curl_easy_setopt(handle, option, &blob);
}

}  // namespace

HttpClient::HttpClient()
    : transfers_(curl_multi_init(), [](void* transfers) { curl_multi_cleanup(transfers); }),
      handle_(curl_easy_init(), &curl_easy_cleanup) {
  if (!transfers_ || !handle_) throw failure("cannot start libcurl");
}

void HttpClient::abort() {
  aborted_ = true;
  curl_multi_wakeup(transfers_.get());
}

// Runs the prepared request. It uses libcurl's multi interface, because abort() cannot interrupt
// curl_easy_perform.
int HttpClient::perform() {
  constexpr int kLongestWaitMilliseconds = 1000;
  curl_multi_add_handle(transfers_.get(), handle_.get());
  int running = 1;
  while (!aborted_ && curl_multi_perform(transfers_.get(), &running) == CURLM_OK && running > 0) {
    curl_multi_poll(transfers_.get(), nullptr, 0, kLongestWaitMilliseconds, nullptr);
  }
  const CURLMsg* done = curl_multi_info_read(transfers_.get(), &running);
  const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(transfers_.get(), handle_.get());
  return result;
}

HttpReply HttpClient::send(const HttpRequest& request) {
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{nullptr, &curl_slist_free_all};
  for (const std::string& header : request.headers) {
    if (header.find_first_of("\r\n") != std::string::npos) throw bad_input("a header spans lines");
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  HttpReply reply;
  Sink sink{reply.body, request.largest_reply};
  CURL* handle = handle_.get();
  curl_easy_reset(handle);
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  if (!request.body.empty()) curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.c_str());
  // A proxy from the environment would see plain HTTP's credentials.
  if (request.url.starts_with("http://")) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);  // An abort does not wait for a name lookup.
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, request.timeout / std::chrono::milliseconds{1});
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, append_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &sink);
  set_pem(handle, CURLOPT_CAINFO_BLOB, request.tls.authority);
  set_pem(handle, CURLOPT_SSLCERT_BLOB, request.tls.certificate);
  set_pem(handle, CURLOPT_SSLKEY_BLOB, request.tls.key);
  if (!request.tls.authority.empty()) {
    curl_easy_setopt(handle, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  }

  const auto result = static_cast<CURLcode>(perform());
  if (result == CURLE_WRITE_ERROR) {
    throw bad_input("the reply is larger than the limit of {} MiB", request.largest_reply >> 20);
  }
  if (result != CURLE_OK) throw failure("{}", curl_easy_strerror(result));
  long status = 0;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
  reply.status = static_cast<int>(status);
  // Retry-After is capped at ten minutes, so that a server cannot stop the retries for good.
  reply.retry_after = std::chrono::seconds{std::clamp<curl_off_t>(retry_after, 0, 600)};
  if (curl_header* etag = nullptr;
      curl_easy_header(handle, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) {
    reply.etag = etag->value;
  }
  return reply;
}

std::vector<std::string> HttpClient::fetch_unverified_certificates(const std::string& address) {
  constexpr long kTimeoutSeconds = 8;
  constexpr std::string_view kField = "Cert:";
  CURL* handle = handle_.get();
  curl_easy_reset(handle);
  curl_easy_setopt(handle, CURLOPT_URL, ("https://" + address).c_str());
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_TIMEOUT, kTimeoutSeconds);
  for (const CURLoption on :
       {CURLOPT_CONNECT_ONLY, CURLOPT_CERTINFO, CURLOPT_NOSIGNAL, CURLOPT_QUICK_EXIT}) {
    curl_easy_setopt(handle, on, 1L);
  }
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
  curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
  curl_certinfo* chain = nullptr;
  std::vector<std::string> certificates;
  if (perform() != CURLE_OK || curl_easy_getinfo(handle, CURLINFO_CERTINFO, &chain) != CURLE_OK) {
    return certificates;
  }
  for (int next = 0; next < chain->num_of_certs; ++next) {
    for (const curl_slist* field = chain->certinfo[next]; field != nullptr; field = field->next) {
      const std::string_view text = field->data;
      if (text.starts_with(kField)) certificates.emplace_back(text.substr(kField.size()));
    }
  }
  return certificates;
}

}  // namespace allot
