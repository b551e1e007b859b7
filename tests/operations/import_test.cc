// `waybill import`.
#include <deque>

#include "absl/strings/str_replace.h"
#include "tests/operations/fixture.h"

namespace waybill::operations_test {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kNetwork = R"(<?xml version="1.0"?>
<MDSConfiguration>
  <Settings>
    <Setting Key="ThisServerName" Value="booth"/>
    <!-- <Setting Key="StorageType" Value="MSSQL"/> -->
    <Setting Key="StorageType" Value="Memory"/>
  </Settings>
  <Servers>
    <Server Name="booth" IpAddress="127.0.0.1" Port="9001" Adjacents="town"/>
    <Server Name="town" IpAddress="127.0.0.1" Port="9002" Adjacents="North, South,"/>
    <Server Name="North" IpAddress="127.0.0.1" Port="9003" Adjacents=""/>
    <Server Name="South" IpAddress="127.0.0.1" Port="9004"/>
  </Servers>
  <Applications><Application Name="Votes"/></Applications>
  <Routes>
    <Route Name="count">
      <Filters><Filter DestinationServer="this" DestinationApplication="Votes"/></Filters>
      <Destinations>
        <Destination Server="North" RouteFactor="0"/>
        <Destination Server="South" Application="Votes" RouteFactor="3"/>
      </Destinations>
    </Route>
  </Routes>
</MDSConfiguration>
)";

constexpr const char* kToml = R"([broker]
node = "booth"
storage = "memory"

[[node]]
name = "booth"
address = "127.0.0.1:9001"
links = ["town"]

[[node]]
name = "town"
address = "127.0.0.1:9002"
links = ["North", "South"]

[[node]]
name = "North"
address = "127.0.0.1:9003"

[[node]]
name = "South"
address = "127.0.0.1:9004"

[[application]]
name = "Votes"

[[route]]
name = "count"
nodes = ["booth"]
match = [{ to_node = "this", to_application = "Votes" }]
distribution = "sequential"
to = [
  { address = "@North", weight = 1 },
  { address = "Votes@South", weight = 3 },
]
)";

Finished ImportText(const std::string& xml) {
  const ScratchFolder folder;
  return RunCli({"import", folder.Write("MDSSettings.xml", xml)});
}

Finished Import(const Edits& edits) { return ImportText(absl::StrReplaceAll(kNetwork, edits)); }

// What it prints must also be a configuration that a broker takes.
void ExpectImport(const Edits& edits, const std::string& toml, const std::string& warning) {
  const Finished imported = Import(edits);
  EXPECT_THAT(imported, Prints(toml));
  EXPECT_THAT(imported.err, HasSubstr(warning));
  const ScratchFolder folder;
  EXPECT_THAT(RunCli({"broker", "--check", "--config", folder.Write("a.toml", imported.out)}),
              Prints("is valid"));
}

TEST(ImportTest, TheResultStartsFourBrokersThatSplitVotesOneToThree) {
  const ScratchFolder folder;
  const std::vector<std::string> nodes = {"booth", "town", "North", "South"};
  const test_support::LoopbackPort ports[4];
  Edits edits;
  for (const test_support::LoopbackPort& port : ports)
    edits.emplace_back(std::to_string(9001 + edits.size()),
                       port.address().substr(port.address().find(':') + 1));
  const std::string file = folder.Write("waybill.toml", Import(edits).out);
  std::deque<Process> brokers;
  for (const std::string& node : nodes) {
    brokers
        .emplace_back(std::vector<std::string>{ProgramPath("waybill"), "broker", "--config", file, "--node",
                                               node, "--http", "off"})
        .AwaitLine("listening on");
  }
  const Client booth = Connect(ports[0].address());
  ASSERT_TRUE(Eventually(
      [&] { return std::ranges::count_if(StatusOf(booth).nodes(), &admin::KnownNode::reachable) == 4; }));

  for (int vote = 0; vote < 40; ++vote) Value(booth.Send("Votes", "yes"));
  const Client north = Connect(ports[2].address());
  const Client south = Connect(ports[3].address());
  ASSERT_TRUE(Eventually(
      [&] { return StatusOf(north, "Votes").messages() + StatusOf(south, "Votes").messages() == 40; }));
  EXPECT_EQ(StatusOf(north, "Votes").messages(), 10);
  EXPECT_EQ(StatusOf(south, "Votes").messages(), 30);
}

TEST(ImportTest, AFileAsPeopleSaveItGivesTheSame) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string(kNetwork)) utf16 += {c, '\0'};
  const Edits respelled = {{"<Server ", "<server "},
                           {"IpAddress", "IPADDRESS"},
                           {"Memory", " MEMORY "},
                           {"ThisServerName", "thisservername"},
                           {"Server=\"South", "Server=\"south"},
                           {"\"this\"", "\"This\""},
                           {"<MDSConfiguration", "<MDSConfiguration xmlns='urn:mds'"}};
  for (const Finished& imported :
       {Import({}), ImportText("\xEF\xBB\xBF" + std::string(kNetwork)), ImportText(utf16),
        Import({{"\n", "\r\n"}, {"  ", "\t"}}), Import(respelled)}) {
    EXPECT_EQ(imported.out, kToml);
    EXPECT_EQ(imported.err, "");
  }
}

TEST(ImportTest, WhatDoesNotCarryOverIsNamed) {
  ExpectImport({{"Memory", "sqlite"}}, "node = \"booth\"\n\n", ":6: a data folder takes the place of SQLite");
  ExpectImport({{"Memory", "MSSQL\"/><Setting Key='ConnectionString' Value=\"Server=db;Database=mds"}},
               "node = \"booth\"\n\n", ":6: a broker cannot store in SQL Server");
  ExpectImport({{"\"StorageType\" Value=\"Memory", "\"Colour\" Value=\"red"}}, "[broker]",
               "the setting \"Colour\"");
  ExpectImport({{"Adjacents=\"town", "Adjacents=\"town,mars"}}, "links = [\"town\"]",
               ":9: left out the link to \"mars\"");
  ExpectImport({{"DestinationServer", "DestinationSever"}}, "[{ to_app",
               "did you mean \"DestinationServer\"?");
  ExpectImport({{"<Routes>", "<Routes><Rule/>"}}, "[[route]]", "the unknown element \"Rule\" in <Routes>");
  ExpectImport({{"<Routes>", "<Routes><Route Name='idle'/>"}}, "[[route]]\nname = \"count\"",
               "the route \"idle\"");
  ExpectImport({{"127.0.0.1\" Port=\"9004", "2001:db8::1\" Port=\"9004"}}, "\"[2001:db8::1]:9004\"",
               "only with TLS");
}

TEST(ImportTest, NamesThatWaybillForbidsAreChangedEverywhere) {
  const Edits edits = {{"North", "Far &quot;North"}, {"South", "Far_North"}};
  ExpectImport(edits, R"(links = ["Far_North-2", "Far_North"])", "is now \"Far_North-2\"");
  EXPECT_THAT(Import(edits), Prints("\"@Far_North-2\", weight = 1"));
}

TEST(ImportTest, AWebServiceBecomesAnEndpoint) {
  const auto with = [](const std::string& url) {
    return Edits{{"\"Votes\"/></App",
                  "\"Votes\"><Communication Type='WebService' Url='" + url + "'/></Application></App"}};
  };
  ExpectImport(with("http://localhost/v?a=&quot;&amp;b"), R"(endpoint = "http://localhost/v?a=\"&b")",
               "not as SOAP");
  ExpectImport(with("http://me:hunter2@localhost/"), "name = \"Votes\"\n\n", "left out a web service");
  EXPECT_THAT(::testing::PrintToString(Import(with("http://me:hunter2@localhost/"))),
              Not(HasSubstr("hunter2")));
}

TEST(ImportTest, ARouteThatKeepsTheServerIsSplitByServer) {
  const std::string route = R"(<Route Name="count" DistributionType="random">
      <Filters><Filter SourceServer="this" SourceApplication="Old" TransmitRule="DirectlySend"/></Filters>
      <Destinations><Destination Application="Votes"/></Destinations></Route></Routes>)";
  const Edits edits = {{"</Routes>", route}};
  ExpectImport(edits, R"(name = "count-town"
nodes = ["booth"]
match = [{ from_node = "this", from_application = "Old", to_node = "town", delivery = "direct" }]
distribution = "random"
to = [{ address = "Votes@town", weight = 1 }])",
               "one route for each server");
  ExpectImport(
      {{"</Routes>", absl::StrReplaceAll(route, {{"Destination App", "Destination Server='town' App"}})}},
      "name = \"count-2\"", "");
}

TEST(ImportTest, AConnectionStringBecomesAUrlWithoutItsPassword) {
  const struct {
    std::string type, text, result;
  } cases[] = {
      {"MySQL-Net", "server=db;Port=3307;User Id=mq@site;password=hunter2;database=mds",
       "\"mysql://mq%40site@db:3307/mds\"\nstorage_password_env"},
      {"mysql-odbc", "Driver={MySQL ODBC};PWD={a;}}uid=hunter2};Server=db;Database=mds;",
       "\"mysql://db/mds\""},
      {"MySQL-Net", "Data Source=tcp:db,1444;Initial Catalog=mds;Password='a;hunter2=''b'",
       "\"mysql://db:1444/mds\""},
      {"MSSQL", "Server=db,1444;Database=mds;Pwd=hunter2", "node = \"booth\"\n\n"},
      {"PostgreSQL", "Host=db;Username=mq;Database=mds;Password=a;hunter2=b", "\"postgresql://mq@db/mds\""},
      {"MySQL-Net", "Server=.\\SQLEXPRESS;Database=mds;Pwd=hunter2", "node = \"booth\"\n\n"},
      {"MySQL-Net", "Server=db;Database=mds Pwd=hunter2", "node = \"booth\"\n\n"},
      {"MySQL-Net", "Server=db;Database=mds;Pwd={hunter2", "node = \"booth\"\n\n"},
  };
  for (const auto& [type, text, result] : cases) {
    std::string settings = type;
    settings.append("\"/><Setting Key='ConnectionString' Value=\"").append(text);
    const Finished imported = Import({{"Memory", settings}});
    EXPECT_THAT(imported, Prints(result));
    EXPECT_THAT(imported.out + imported.err, Not(HasSubstr("hunter2")));
  }
}

TEST(ImportTest, WhatCannotBeGuessedIsRefusedWithItsLine) {
  EXPECT_THAT(Import({{"9003", "9,003"}}), FailsWith("MDSSettings.xml:11: bad Port \"9,003\""));
  EXPECT_THAT(Import({{"\"3\"", "\"1.000\""}}), FailsWith(":20: bad RouteFactor"));
  EXPECT_THAT(Import({{"<Filter ", "<Filter TransmitRule='Fast' "}}), FailsWith(":17: bad TransmitRule"));
  EXPECT_THAT(Import({{"Memory", "Tape"}}), FailsWith(":6: the StorageType must be"));
  EXPECT_THAT(Import({{"<!--", ""}, {"-->", ""}}), FailsWith(":6: the setting StorageType has two values"));
  EXPECT_THAT(Import({{"Value=\"booth", "Value=\"tent"}}), FailsWith(":4: the server \"tent\" is not among"));
  EXPECT_THAT(Import({{"Name=\"South", "Name=\"North"}}), FailsWith(":12: there are two servers"));
  EXPECT_THAT(Import({{"Port=\"9001\"", "Port='1' port='2'"}}),
              FailsWith(":9: the attribute port is there twice"));
  EXPECT_THAT(Import({{"</Servers>", ""}}), FailsWith(":24: not XML"));
  EXPECT_THAT(ImportText("<configuration/>"), FailsWith("<MDSConfiguration>"));
  EXPECT_THAT(ImportText(std::string(2 << 20, ' ')), FailsWith("limit of 1 MiB"));
  std::string nested;
  for (int depth = 0; depth < 100'000; ++depth) nested += "<a>";
  for (int depth = 0; depth < 100'000; ++depth) nested += "</a>";
  EXPECT_THAT(Import({{"<Routes>", "<Routes>" + nested}}),
              FailsWith(":15: elements are nested more than 32 deep"));
  EXPECT_THAT(RunCli({"import", "absent.xml"}), FailsWith("absent.xml: cannot read it"));
}

}  // namespace
}  // namespace waybill::operations_test
