#include "gen/counters/switch_source.h"

#include <curl/curl.h>

#include "core/util/error.h"
#include "core/util/owned.h"
#include "core/util/units.h"
#include "gen/counters/exposition.h"

namespace crosstalk::counters {
namespace {

constexpr Bytes kMaxResponseBytes = 64 * kMiB;
constexpr long kHttpOk = 200;

std::size_t append_to_body(const char* data, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kMaxResponseBytes) {
    return 0;
  }
  body.append(data, size);
  return size;
}

std::string_view remedy_for(CURLcode code) {
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return "set ca_file to its authority's certificate, and use the name that its certificate "
             "has";
    case CURLE_SSL_CERTPROBLEM:
      return "check cert_file and key_file";
    case CURLE_OPERATION_TIMEDOUT:
      return "try it with curl from this host, and raise `timeout` if it is only slow";
    default:
      return "try it with curl from this host; if it needs a client certificate, set cert_file";
  }
}

// It keeps its connection open between requests.
class HttpClient : NonMovable {
 public:
  explicit HttpClient(const SwitchPlan& plan)
      : url_(plan.url),
        multi_(curl_multi_init()),
        handle_(curl_easy_init()),
        headers_(curl_slist_append(nullptr, "Accept: text/plain, application/openmetrics-text")) {
    set(CURLOPT_URL, plan.request_url.reveal().c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_PROXY, "");  // A proxy's delay and cache would blur the times.
    set(CURLOPT_NETRC, long{CURL_NETRC_OPTIONAL});
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Never wait for a name server when giving up.
    set(CURLOPT_TIMEOUT_MS, long{plan.timeout / 1ms});
    set(CURLOPT_WRITEFUNCTION, append_to_body);
    const SwitchAccess& access = plan.access;
    for (const auto& [option, text] : {std::pair{CURLOPT_CAINFO, &access.ca_file},
                                       {CURLOPT_SSLCERT, &access.cert_file},
                                       {CURLOPT_SSLKEY, &access.key_file},
                                       {CURLOPT_XOAUTH2_BEARER, &access.token.reveal()}}) {
      if (!text->empty()) {
        set(option, text->c_str());
      }
    }
    if (!access.token.reveal().empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    }
  }

  std::string fetch(const std::stop_token& stop) const {
    std::string body;
    set(CURLOPT_WRITEDATA, &body);
    if (const CURLcode code = perform(stop); code != CURLE_OK) {
      fail("{}: {}; {}", url_,
           code == CURLE_WRITE_ERROR
               ? "its response is larger than " + format_size(kMaxResponseBytes)
               : curl_easy_strerror(code),
           remedy_for(code));
    }
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status != kHttpOk) {
      fail("{} responds with HTTP status {}; {}", url_, status,
           status / 100 == 3 ? "redirects are not followed, so give the final URL"
                             : "check the path, and any token_file or login in ~/.netrc");
    }
    return body;
  }

 private:
  void set(CURLoption option, auto value) const { curl_easy_setopt(handle_.get(), option, value); }

  // Like curl_easy_perform(), but it returns at once when a stop is requested.
  CURLcode perform(const std::stop_token& stop) const {
    constexpr int kPollMillis = 1000;
    CURLM* const multi = multi_.get();
    const std::stop_callback wake(stop, [multi] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, handle_.get());
    for (int running = 0; !stop.stop_requested() &&
                          curl_multi_perform(multi, &running) == CURLM_OK && running > 0;) {
      curl_multi_poll(multi, nullptr, 0, kPollMillis, nullptr);
    }
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi, &queued);
    const CURLcode code = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, handle_.get());
    return code;
  }

  std::string url_;
  Owned<CURLM, curl_multi_cleanup> multi_;
  Owned<CURL, curl_easy_cleanup> handle_;
  Owned<curl_slist, curl_slist_free_all> headers_;
};

}  // namespace

Source switch_source(const SwitchPlan& plan) {
  const auto reader = std::make_shared<ExpositionReader>(plan);
  return {"the switch " + plan.name, plan.refresh,
          [reader, client = std::make_shared<HttpClient>(plan)](const std::stop_token& stop) {
            return reader->read(client->fetch(stop));
          },
          [reader] { return reader->warnings(); }};
}

}  // namespace crosstalk::counters
