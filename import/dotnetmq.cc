#include "import/dotnetmq.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "broker/config/listen_address.h"
#include "import/routes.h"
#include "import/storage.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"

namespace waybill::dotnetmq {
namespace {

constexpr int kMaxPort = 65'535;

// The <Setting> elements that matter. One that the file lacks is null.
struct Settings {
  const Element** FieldFor(const std::string& key) {
    if (absl::EqualsIgnoreCase(key, "ThisServerName")) return &this_server;
    if (absl::EqualsIgnoreCase(key, "StorageType")) return &storage_type;
    if (absl::EqualsIgnoreCase(key, "ConnectionString")) return &connection_string;
    return absl::EqualsIgnoreCase(key, "MySQLConnectionString") ? &mysql_connection_string : nullptr;
  }

  const Element* this_server = nullptr;
  const Element* storage_type = nullptr;
  const Element* connection_string = nullptr;
  const Element* mysql_connection_string = nullptr;
};

absl::StatusOr<Settings> ReadSettings(const Element& root, ConfigWriter& writer) {
  Settings settings;
  for (const Element* setting : root.ChildrenOf("Settings")) {
    const std::string key = setting->Attribute("Key");
    const Element** field = settings.FieldFor(key);
    if (field == nullptr) {
      writer.Warn(*setting, "left out the setting " + wire::Quoted(key));
    } else if (*field != nullptr && (*field)->Attribute("Value") != setting->Attribute("Value")) {
      return setting->Error(absl::StrCat("the setting ", key, " has two values; remove one"));
    } else {
      *field = setting;
    }
  }
  return settings;
}

absl::Status DeclareNodes(const Element& root, ConfigWriter& writer) {
  writer.nodes.Reserve(root.ChildrenOf("Servers"));
  for (const Element* server : root.ChildrenOf("Servers")) {
    const std::string name = server->Attribute("Name");
    if (name.empty()) return server->Error("a server needs a Name");
    if (!writer.all_nodes.insert(writer.nodes.Declare(name, *server)).second)
      return server->Error(absl::StrCat("there are two servers named ", wire::Quoted(name)));
  }
  return absl::OkStatus();
}

absl::Status WriteBroker(const Element& root, ConfigWriter& writer) {
  const absl::StatusOr<Settings> settings = ReadSettings(root, writer);
  if (!settings.ok()) return settings.status();
  if (settings->this_server == nullptr) return root.Error("the setting ThisServerName is missing");
  const std::string name = settings->this_server->Attribute("Value");
  writer.this_node = writer.nodes.Find(name);
  if (writer.this_node.empty())
    return settings->this_server->Error(
        absl::StrCat("the server ", wire::Quoted(name), " is not among the <Servers>"));
  writer.Table("[broker]");
  writer.Set("node", TomlString(writer.this_node));
  return WriteStorage(settings->storage_type,
                      settings->connection_string != nullptr ? settings->connection_string
                                                             : settings->mysql_connection_string,
                      writer);
}

absl::StatusOr<std::string> AddressOf(const Element& server) {
  std::string host = server.Attribute("IpAddress");
  if (absl::StrContains(host, ':') && !host.starts_with('[')) host = "[" + host + "]";
  if (!config::CheckHost(host).ok()) {
    return server.Error(absl::StrCat("bad IpAddress ", wire::Quoted(server.Attribute("IpAddress")),
                                     ": write an IP address or a host's name, without a port"));
  }
  int port = 0;
  if (!absl::SimpleAtoi(server.Attribute("Port"), &port) || port < 1 || port > kMaxPort) {
    return server.Error(absl::StrCat("bad Port ", wire::Quoted(server.Attribute("Port")),
                                     ": write a number from 1 to ", kMaxPort));
  }
  return absl::StrCat(host, ":", port);
}

std::vector<std::string> LinksOf(const Element& server, const std::string& node, ConfigWriter& writer) {
  std::vector<std::string> links;
  for (const absl::string_view part :
       absl::StrSplit(server.Attribute("Adjacents"), ',', absl::SkipWhitespace())) {
    const std::string name(absl::StripAsciiWhitespace(part));
    const std::string link = writer.nodes.Find(name);
    if (link.empty() || link == node) {
      writer.Warn(server,
                  absl::StrCat("left out the link to ", wire::Quoted(name), ", which is no other server"));
    } else if (std::ranges::find(links, link) == links.end()) {
      links.push_back(link);
    }
  }
  return links;
}

absl::Status WriteNodes(const Element& root, ConfigWriter& writer) {
  bool is_exposed = false;
  for (const Element* server : root.ChildrenOf("Servers")) {
    const absl::StatusOr<std::string> address = AddressOf(*server);
    if (!address.ok()) return address.status();
    if (!config::IsLocalOnly(*address) && !std::exchange(is_exposed, true)) {
      writer.Warn(
          *server,
          "a broker listens beyond loopback only with TLS and accounts; add what `waybill certs` prints, "
          "or insecure = true under [broker] if the network is trusted");
    }
    const std::string node = writer.nodes.Find(server->Attribute("Name"));
    writer.Table("[[node]]");
    writer.Set("name", TomlString(node));
    writer.Set("address", TomlString(*address));
    if (const auto links = LinksOf(*server, node, writer); !links.empty())
      writer.Set("links", TomlStrings(links));
  }
  return absl::OkStatus();
}

// No warning quotes a URL, which may hold a secret.
void AddEndpoint(const Element& communication, std::vector<std::string>& endpoints, ConfigWriter& writer) {
  const std::string url = communication.Attribute("Url");
  if (!absl::EqualsIgnoreCase(communication.Attribute("Type"), "WebService")) {
    writer.Warn(communication, "left out a <Communication> whose Type is not WebService");
  } else if (!absl::StartsWithIgnoreCase(url, "http") || !wire::CheckEndpoint(url).ok()) {
    writer.Warn(communication,
                "left out a web service: its Url must be http:// or https://, without a login or spaces");
  } else {
    writer.Warn(communication,
                "Waybill posts each message to a web service as plain HTTP, not as SOAP; adapt the service");
    endpoints.push_back(url);
  }
}

absl::Status WriteApplications(const Element& root, ConfigWriter& writer) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::string>> endpoints;
  writer.applications.Reserve(root.ChildrenOf("Applications"));
  for (const Element* application : root.ChildrenOf("Applications")) {
    if (application->Attribute("Name").empty()) return application->Error("an application needs a Name");
    const std::string name = writer.applications.Declare(application->Attribute("Name"), *application);
    if (endpoints.try_emplace(name).second) names.push_back(name);
    for (const Element& communication : application->children)
      AddEndpoint(communication, endpoints[name], writer);
  }
  for (const std::string& name : names) {
    writer.Table("[[application]]");
    writer.Set("name", TomlString(name));
    const std::vector<std::string>& urls = endpoints[name];
    if (!urls.empty())
      writer.Set("endpoint", urls.size() == 1 ? TomlString(urls.front()) : TomlStrings(urls));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Imported> Import(const std::string& path) {
  ConfigWriter writer;
  const absl::StatusOr<Element> root = ReadDocument(path, writer.warnings);
  if (!root.ok()) return root.status();
  for (const auto step : {DeclareNodes, WriteBroker, WriteNodes, WriteApplications, WriteRoutes}) {
    if (absl::Status done = step(*root, writer); !done.ok()) return done;
  }
  return Imported{std::move(writer.toml), std::move(writer.warnings)};
}

}  // namespace waybill::dotnetmq
