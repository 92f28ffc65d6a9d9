#include "gen/scenario/toml/redaction.h"

#include <gmock/gmock.h>

#include "analysis/store/plan_json.h"
#include "gen/protocol/codec.h"
#include "gen/scenario/command.h"
#include "support/plans.h"

namespace crosstalk::scenario {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kWithSwitch = "hosts = 'a,b'\n[[probe]]\n[[switch]]\nname = 'leaf'\n";

// Returns one input for each way in which a user can give a switch this URL.
std::vector<Input> inputs_with(const std::string& url) {
  const std::string plain = std::string(kWithSwitch) + "url = 'http://leaf/m'\n";
  return {{.text = fmt::format("{}url = \"{}\"\n", kWithSwitch, url)},
          {.text = fmt::format("{}url = '''\n{}'''\n", kWithSwitch, url)},
          {.text = plain, .overrides = {"leaf.url=" + url}},
          {.text = plain, .overrides = {fmt::format("switch=[{{url=\"{}\"}}]", url)}},
          {.text = plain, .switches = url},
          {.text = plain, .switches = "leaf=" + url}};
}

TEST(Redaction, AQueryReachesTheSwitchAndNothingElse) {
  for (const std::string url :
       {"http://h:9116/snmp?target=SECRET&module=if_mib", "https://h?SECRET",
        "http://[::1]:9/m?user=a@SECRET", "http://h/m;token=SECRET", "http://h/m?a='SECRET'x",
        "http://h/m#SECRET"}) {
    for (const Input& input : inputs_with(url)) {
      const Plan plan = resolve(input);
      EXPECT_EQ(plan.switches.back().request_url.reveal(), url);
      const auto frame = protocol::encode(protocol::SetPlan{plan});
      for (const std::string& output :
           {analysis::plan_to_json(plan), std::string(frame.begin(), frame.end()),
            redact_document(input.text), redact_overrides(input.overrides),
            command_for("run", input)}) {
        EXPECT_THAT(output, Not(HasSubstr("SECRET")));
      }
    }
  }
}

TEST(Redaction, ALoginOrAnInvalidUrlIsRefusedWithoutBeingRepeated) {
  for (const std::string url : {"http://u:SECRET@h/m", "HTTP://u:SECRET@h/m", "u:SECRET@h/m",
                                "SECRET@h/m", "http://u:PW/SECRET@h/m", "http://u:12/SECRET@h/m",
                                "http://u:SECRET?x@h/m", "http://u:SECRET#x@h", "h/m?token=SECRET",
                                "http://h/m?a=b SECRET", "http://u:a,SECRET@h"}) {
    for (const Input& input : inputs_with(url)) {
      const std::string error = test::error_of([&] { resolve(input); });
      EXPECT_THAT(error, HasSubstr("URL")) << url;
      // Without a scheme or the key `url`, "SECRET@h/m" cannot be recognised as a URL.
      if (url != "SECRET@h/m" || input.overrides.empty() ||
          input.overrides[0].starts_with("leaf")) {
        EXPECT_THAT(error, Not(HasSubstr("SECRET")));
      }
    }
  }
}

TEST(Redaction, AUrlInTheWrongPlaceIsNotRepeatedEither) {
  for (const std::string url : {"http://u:SECRET.x@h/m?a=b", "http://h/m?token=SECRET"}) {
    for (const Input& input :
         std::vector<Input>{{.text = fmt::format("{}url = {}\n", kWithSwitch, url)},
                            {.text = fmt::format("{}url = \"{}\n", kWithSwitch, url)},
                            {.text = fmt::format("{}every = \"{}\"\n", kWithSwitch, url)},
                            {.text = kWithSwitch, .overrides = {url}},
                            {.text = kWithSwitch, .overrides = {"laef.ulr=" + url}}}) {
      const std::string error = test::error_of([&] { resolve(input); });
      EXPECT_FALSE(error.empty());
      EXPECT_THAT(error, Not(HasSubstr("SECRET")));
    }
  }
}

TEST(Redaction, AScenarioKeepsAllButItsSecrets) {
  EXPECT_EQ(
      redact_document("name = 'why?' # It's http://u:p@h/m?t=1 too\n"
                      "url = \"http://h/m\\u003ft=\\\"1\"\nb = \"\"\"http://h/m\\\n  ?t=2\"\"\"\n"
                      "c = 'http://h:1/m'\n"),
      "name = 'why?' # It's http://***@h/m?*** too\n"
      "url = \"http://h/m?***\"\nb = \"http://h/m?***\"\nc = 'http://h:1/m'\n");
  EXPECT_EQ(redact_override("checks=a.b <= 1"), "checks=a.b <= 1");
  EXPECT_THAT(test::error_of([] { resolve(inputs_with("http://h/m?***").front()); }),
              HasSubstr("was hidden"));
}

TEST(Redaction, ListedSwitchesBehindOneExporterGetNamesOfTheirOwn) {
  const Plan plan = resolve({.text = "hosts = 'a,b'\n[[probe]]\n",
                             .switches = "http://h:1/s?t=a,http://h:1/s?t=b,http://h:1/s?t=a"});
  ASSERT_EQ(plan.switches.size(), 2U);
  EXPECT_EQ(std::pair(plan.switches[0].name, plan.switches[1].name),
            std::pair(std::string("h:1"), std::string("h:1-2")));
}

}  // namespace
}  // namespace crosstalk::scenario
