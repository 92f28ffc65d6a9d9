#include "gen/counters/switch_source.h"

#include <curl/curl.h>

#include "core/error.h"
#include "core/owned.h"
#include "core/units.h"
#include "gen/counters/exposition.h"

namespace crosstalk::counters {
namespace {

constexpr Bytes kLargestAnswer = 64 * kMiB;
constexpr long kHttpOk = 200;

std::size_t keep(const char* data, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > kLargestAnswer) {
    return 0;
  }
  body.append(data, size);
  return size;
}

// Keeps its connection open between questions.
class Client : Pinned {
 public:
  explicit Client(const SwitchPlan& plan)
      : url_(plan.url),
        handle_(curl_easy_init()),
        headers_(curl_slist_append(nullptr, "Accept: text/plain, application/openmetrics-text")) {
    set(CURLOPT_URL, url_.c_str());
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_PROXY, "");  // A proxy's delay and cache would blur the times.
    set(CURLOPT_NETRC, long{CURL_NETRC_OPTIONAL});
    set(CURLOPT_ACCEPT_ENCODING, "");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT_MS, long{plan.timeout / 1ms});
    set(CURLOPT_WRITEFUNCTION, keep);
  }

  std::string fetch() const {
    std::string body;
    set(CURLOPT_WRITEDATA, &body);
    if (const CURLcode code = curl_easy_perform(handle_.get()); code != CURLE_OK) {
      fail("{}: {}; try it with curl from this host", url_,
           code == CURLE_WRITE_ERROR ? "its answer is larger than " + format_size(kLargestAnswer)
                                     : curl_easy_strerror(code));
    }
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status != kHttpOk) {
      fail("{} answers with HTTP status {}; check the path, and any login in ~/.netrc", url_,
           status);
    }
    return body;
  }

 private:
  void set(CURLoption option, auto value) const { curl_easy_setopt(handle_.get(), option, value); }

  std::string url_;
  Owned<CURL, curl_easy_cleanup> handle_;
  Owned<curl_slist, curl_slist_free_all> headers_;
};

}  // namespace

Source switch_source(const SwitchPlan& plan) {
  return {"the switch " + plan.name, plan.refresh, [plan, client = std::make_shared<Client>(plan)] {
            return read_exposition(client->fetch(), plan);
          }};
}

}  // namespace crosstalk::counters
