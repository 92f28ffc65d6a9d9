#include "gen/scenario/cabling/cable_list.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "core/util/error.h"

namespace crosstalk::scenario {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using CableTexts = std::vector<std::string>;

std::vector<Host> cabled_hosts(int count = 2) {
  std::vector<Host> hosts;
  hosts.reserve(count);
  for (int host = 1; host <= count; ++host) {
    hosts.push_back(
        {.name = fmt::format("gpu{}", host), .address = fmt::format("10.0.0.{}", host)});
  }
  return hosts;
}

CableList cables_in(std::string_view text) { return read_cable_list("f", text, cabled_hosts()); }

std::string cabling_refusal(std::string_view text) {
  try {
    cables_in(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

CableTexts host_cables(const CableList& list) {
  CableTexts texts;
  for (const HostCable& cable : list.to_hosts) {
    texts.push_back(
        fmt::format("gpu{}:{} {}:{}", cable.host + 1, cable.nic, cable.to.device, cable.to.port));
  }
  std::ranges::sort(texts);
  return texts;
}

CableTexts switch_cables(const CableList& list) {
  CableTexts texts;
  for (const SwitchCable& cable : list.between_switches) {
    const std::string one = cable.one.device + ":" + cable.one.port;
    const std::string other = cable.other.device + ":" + cable.other.port;
    texts.push_back(std::min(one, other) + " " + std::max(one, other));
  }
  std::ranges::sort(texts);
  return texts;
}

void expect_the_two_cables(std::string_view text) {
  SCOPED_TRACE(text);
  const CableList list = cables_in(text);
  EXPECT_THAT(host_cables(list), ElementsAre("gpu1:eth0 leaf1:swp1", "gpu2:eth0 leaf1:swp2"));
  EXPECT_THAT(list.between_switches, IsEmpty());
  EXPECT_EQ(list.count, 2U);
}

TEST(CableList, ReadsCsvAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "\xEF\xBB\xBFhost,nic,switch,port\r\ngpu1,eth0,leaf1,swp1\r\ngpu2,eth0,leaf1,swp2",
           "HOST\tNIC\tSWITCH\tPORT\t\rGPU1.example\teth0\tleaf1\tswp1\t\r10.0.0."
           "2\teth0\tleaf1\tswp2",
           "sep=;\nRow 4, east\n;;\nSwitch;Switch Port;Hostname;Interface\nleaf1;swp1;gpu1;eth0\n"
           "leaf1;swp2;gpu2;eth0\n\"\";\"\"\n",
           "| host | nic | switch | port |\n| gpu1 | eth0 | leaf1 | swp1 "
           "|\n|gpu2|eth0|leaf1|swp2\n|||",
           "note,host,nic,switch,port\n\"a,\n\n# b\",gpu1,eth0,leaf1,swp1\n,gpu2,eth0,leaf1,swp2\n",
           "# a 5\" note\nhost,nic,switch,port,note\ngpu1,eth0,leaf1,swp1,\"new\" cable\n"
           "gpu2,eth0,leaf1,swp2,\"open\n",
           "#,Host,NIC,Switch,Port\n1,gpu1,eth0,leaf1,swp1\n2,gpu2\xC2\xA0,eth0,leaf1,swp2\n",
           "host,nic,switch,port,status\ngpu1,eth0,leaf1,swp1,planned\ngpu2,eth0,leaf1,swp2,done\n",
       }) {
    expect_the_two_cables(text);
  }
  std::string wide = "\xFF\xFE";
  for (const char each : std::string_view(
           "host\tnic\tswitch\tport\r\ngpu1\teth0\tleaf1\tswp1\r\ngpu2\teth0\tleaf1\tswp2\r\n")) {
    wide += {each, '\0'};
  }
  expect_the_two_cables(wide);
}

TEST(CableList, ReadsCommonHeadersAndEachCableOnceFromEitherEnd) {
  for (const std::string header :
       {"Host,Port,Switch,Port", "Host,Interface,Switch,Interface", "Host,Port,Switch,Switch Port",
        "Host,NIC,Switch,Interface", "Host,Port,Switch,Interface",
        "Host,Port,Switch,Switch Interface",
        "Source Device,Source Port,Destination Device,Destination Port",
        "A-End,A Port,Z-End,Z Port", "SrcDevice,SrcPort,DstDevice,DstPort",
        "Device,Port,Device,Port", "device,interface,peer_device,peer_interface",
        "From,From Port,To,To Port"}) {
    expect_the_two_cables(
        header + "\ngpu1,eth0,leaf1,swp1\nleaf1,swp2,gpu2,eth0\nLEAF1.dc,swp1,gpu1,eth0\n");
  }
}

TEST(CableList, ReadsDotWithCommentsAttributesAndSeveralGraphs) {
  expect_the_two_cables(
      "# plan\n/* hall 2 */ digraph G { hostnametype=\"hostname\"\n leaf1:swp1 -> gpu1:eth0 "
      "[LLDP=\"x\"]"
      "\n// leaf1:swp1 -> gpu2:eth0\n}\ngraph { \"gpu2:eth0\" -- \"leaf1:swp2\" }\n");
}

TEST(CableList, RefusalsNameTheLineAndTheCause) {
  const std::string header = "host,nic,switch,port,note\n";
  const std::string netbox = "Termination A,Termination B,Device A,Device B,Status\n";
  for (const auto& [text, cause] : std::vector<std::array<std::string, 2>>{
           {"", "f: the file lists no cables"},
           {"\ngpu1,eth0,leaf1,swp1\n", "f:2: the first line must name the columns"},
           {header + "gpu1,eth0,a,1,\"x\r\ny\"\r\n\r\ngpu2,eth0,a\n", "f:5: a cable needs"},
           {"host,switch,port\ngpu1,a,1\ngpu1,a,2\n", "f:3: \"gpu1\" is listed twice"},
           {header + "gpu1,eth0,a,1\ngpu2,eth0,a,1\n",
            "f:3: \"a/1\" is listed twice, here with \"gpu2/eth0\" and on line 2 with "
            "\"gpu1/eth0\""},
           {"Host,Switch,Port,Port\n", "f:1: more than one column is named \"Port\""},
           {"Host,Switch,Port,Switch,Port\n", "more than one column is named \"Switch\""},
           {header + "node7,eth0,leaf1,swp1\n",
            "\"node7\" and \"leaf1\", and the hosts have names such as \"gpu1\""},
           {std::string("PK\3\4\0\0", 6), "save it as CSV"},
           {std::string(64, 'a'), "--key-file"},
           {"ID,Label,Termination A,Termination B,Status\n", "\"All Data\""},
           {netbox + "eth0,swp1,gpu1,leaf1,Planned\n", "from planned to connected"},
           {netbox + "eth0,1,gpu1,pp-7,Connected\n", "f:2: \"gpu1/eth0\" is cabled to the patch"},
           {netbox + "\"a,b\",\"c,d\",gpu1,leaf1,\n", "f:2: this cable has several terminations"},
           {"side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n"
            "x,dcim.frontport,1,gpu1,dcim.interface,eth0\n",
            "patch panel \"x\""},
           {"graph {\n a:b -- gpu1:eth0\n a:c -- ;\n}", "syntax error in line 3"},
           {"graph { gpu1:eth0 -- leaf-1:swp1 }", "in quotes"},
           {"graph { gpu1:eth0 -- leaf1:1a }", "in quotes"},
       }) {
    EXPECT_THAT(cabling_refusal(text), HasSubstr(cause)) << text;
  }
  EXPECT_THAT(cabling_refusal("graph {\na:p10 -- gpu1:e10\na:p1 -- gpu1:e1\ngpu2:e1 -- a:p1\n}"),
              AllOf(HasSubstr("f:4: \"a/p1\" is listed twice"), HasSubstr("on line 3")));
  EXPECT_THAT(cabling_refusal(std::string((64 << 20) + 1, 'x')), HasSubstr("maximum of 64"));
}

TEST(CableList, LeavesOutOfNetBoxsExportWhatIsNotAFabricLink) {
  const CableList list = cables_in(
      "ID,Termination A,Termination B,Device A,Device B,Status,Type\n"
      "1,\"eth1,eth1\",Ethernet1,\"gpu2,gpu1\",r1,Connected,\n"
      "2,Ethernet49,Ethernet1,r1,c1,Connected,\n"
      "3,Ethernet49,Ethernet1,r1,c2,Planned,\n"
      "4,Ethernet50,Ethernet2,r1,c1,Decommissioning,\n"
      "5,Management1,Ethernet1,r1,m1,Connected,\n"
      "6,Ethernet48,Ethernet48,r1,m1,Connected,\n"
      "7,Console,Ethernet3,r1,c1,Connected,\n"
      "8,1,2,r1,c1,Connected,Power\n"
      "9,Ethernet47,ISP: Termination A,r1,,Connected,\n"
      "10,Ethernet46,ethernet1/1,r1,fw1,Connected,\n"
      "11,Ethernet45,e0a,r1,filer,Connected,\n");
  EXPECT_THAT(host_cables(list), ElementsAre("gpu1:eth1 r1:Ethernet1", "gpu2:eth1 r1:Ethernet1"));
  EXPECT_THAT(switch_cables(list), ElementsAre("c1:Ethernet1 r1:Ethernet49"));
}

TEST(CableList, StatedRolesOutrankNames) {
  EXPECT_THAT(switch_cables(cables_in("graph { x [function=spine] y [function=host]\n"
                                      "gpu1:eth0 -- a:swp1; a:swp2 -- x:ens1; a:swp3 -- y:swp1 }")),
              ElementsAre("a:swp2 x:ens1"));
}

TEST(CableList, TellsSpinesFromHostsWhereAllPortsAreNamedAlike) {
  EXPECT_THAT(switch_cables(cables_in("host,nic,switch,port\ngpu1,1,a,1\ngpu1,2,b,1\n"
                                      "gpu9,1,a,2\nb,2,gpu9,2\nbox,1,a,3\nbox,2,b,3\n"
                                      "a,9,core,1\nspine2,1,b,9\n")),
              ElementsAre("a:9 core:1", "b:9 spine2:1"));
}

// A rail fabric whose names do not show which devices are switches, with the cables to be found.
struct RandomCabling {
  std::vector<std::array<std::string, 4>> rows;
  CableTexts to_hosts;
  CableTexts between_switches;
  int hosts = 0;
};

RandomCabling random_cabling(std::mt19937& random) {
  const auto up_to = [&](unsigned maximum) { return static_cast<int>(1 + random() % maximum); };
  RandomCabling fabric{.hosts = up_to(5)};
  const std::string nic = std::array{"eth", "ens", "mlx5_", "rail"}[random() % 4];
  const std::string port = std::array{"swp", "Ethernet1/", "et-0/0/", "Eth1/"}[random() % 4];
  const std::string management = std::array{"eth0", "mgmt0", "Management1", "em0"}[random() % 4];
  const auto add = [&](const std::array<std::string, 4>& row) {
    fabric.rows.push_back(row);
    return fmt::format("{}:{} {}:{}", row[0], row[1], row[2], row[3]);
  };
  const int spines = up_to(3);
  for (int leaf = up_to(4) - 1; leaf >= 0; --leaf) {
    const std::string name = fmt::format("a{}", leaf);
    const std::string rail = nic + std::to_string(leaf);
    int used = 0;
    const auto next_port = [&] { return port + std::to_string(++used); };
    for (int host = 1; host <= fabric.hosts; ++host) {
      fabric.to_hosts.push_back(add({fmt::format("gpu{}", host), rail, name, next_port()}));
    }
    add({"gpu99", rail, name, next_port()});
    add({"other", rail, name, next_port()});
    add({name, management, "m", port + std::to_string(leaf)});
    for (int link = spines * up_to(3) - 1; link >= 0; --link) {
      fabric.between_switches.push_back(add({name, next_port(), fmt::format("b{}", link % spines),
                                             port + std::to_string(leaf * 10 + link)}));
    }
  }
  std::ranges::sort(fabric.to_hosts);
  std::ranges::sort(fabric.between_switches);
  return fabric;
}

TEST(CableList, ReadsBackARandomFabricInEachFormat) {
  // The text before the cables, that of one cable, and that after them.
  const std::vector<std::array<std::string, 3>> formats = {
      {"host,nic,switch,port\n", "{},{},{},{}\n", ""},
      {"Plan\r\nSource;Source Port;Dest;Dest Port\r\n", "\"{}\"; {};{};{};\r\n", ";;;\r\n"},
      {"side_a_device,side_a_type,side_a_name,side_b_device,side_b_type,side_b_name\n",
       "{},dcim.interface,{},{},dcim.interface,{}\n", ""},
      {"Termination A,Termination B,Device A,Device B,Status\n", "{1},{3},{0},{2},Connected\n", ""},
      {"strict graph G {\n", "\"{}\":\"{}\" -- \"{}\":\"{}\"\n", "}"}};
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const RandomCabling fabric = random_cabling(random);
    for (const auto& [head, line, tail] : formats) {
      auto rows = fabric.rows;
      rows.push_back(rows[random() % rows.size()]);
      std::ranges::shuffle(rows, random);
      std::string text = head;
      for (auto& row : rows) {
        std::ranges::rotate(row, row.begin() + 2 * (random() % 2));
        text += fmt::format(fmt::runtime(line), row[0], row[1], row[2], row[3]);
      }
      const CableList list = read_cable_list("f", text + tail, cabled_hosts(fabric.hosts));
      ASSERT_EQ(host_cables(list), fabric.to_hosts) << text;
      ASSERT_EQ(switch_cables(list), fabric.between_switches) << text;
      ASSERT_EQ(list.count, fabric.rows.size()) << text;
    }
  }
}

}  // namespace
}  // namespace crosstalk::scenario
