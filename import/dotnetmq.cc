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

// Null for those that the file lacks.
struct Settings {
  const Element** PlaceFor(const std::string& key) {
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

absl::StatusOr<Settings> ReadSettings(const Element& root, Draft& draft) {
  Settings settings;
  for (const Element* setting : root.In("Settings")) {
    const std::string key = setting->Attribute("Key");
    const Element** place = settings.PlaceFor(key);
    if (place == nullptr) {
      draft.Warn(*setting, "left out the setting " + wire::Quoted(key));
    } else if (*place != nullptr && (*place)->Attribute("Value") != setting->Attribute("Value")) {
      return setting->Error(absl::StrCat("the setting ", key, " has two values; remove one"));
    } else {
      *place = setting;
    }
  }
  return settings;
}

absl::Status DeclareNodes(const Element& root, Draft& draft) {
  draft.nodes.Reserve(root.In("Servers"));
  for (const Element* server : root.In("Servers")) {
    const std::string name = server->Attribute("Name");
    if (name.empty()) return server->Error("a server needs a Name");
    if (!draft.all_nodes.insert(draft.nodes.Declare(name, *server)).second)
      return server->Error(absl::StrCat("there are two servers named ", wire::Quoted(name)));
  }
  return absl::OkStatus();
}

absl::Status WriteBroker(const Element& root, Draft& draft) {
  const absl::StatusOr<Settings> settings = ReadSettings(root, draft);
  if (!settings.ok()) return settings.status();
  if (settings->this_server == nullptr) return root.Error("the setting ThisServerName is missing");
  const std::string name = settings->this_server->Attribute("Value");
  draft.this_node = draft.nodes.Find(name);
  if (draft.this_node.empty())
    return settings->this_server->Error(
        absl::StrCat("the server ", wire::Quoted(name), " is not among the <Servers>"));
  draft.Table("[broker]");
  draft.Set("node", Text(draft.this_node));
  return WriteStorage(settings->storage_type,
                      settings->connection_string != nullptr ? settings->connection_string
                                                             : settings->mysql_connection_string,
                      draft);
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

std::vector<std::string> LinksOf(const Element& server, const std::string& node, Draft& draft) {
  std::vector<std::string> links;
  for (const absl::string_view part :
       absl::StrSplit(server.Attribute("Adjacents"), ',', absl::SkipWhitespace())) {
    const std::string name(absl::StripAsciiWhitespace(part));
    const std::string link = draft.nodes.Find(name);
    if (link.empty() || link == node) {
      draft.Warn(server,
                 absl::StrCat("left out the link to ", wire::Quoted(name), ", which is no other server"));
    } else if (std::ranges::find(links, link) == links.end()) {
      links.push_back(link);
    }
  }
  return links;
}

absl::Status WriteNodes(const Element& root, Draft& draft) {
  bool is_exposed = false;
  for (const Element* server : root.In("Servers")) {
    const absl::StatusOr<std::string> address = AddressOf(*server);
    if (!address.ok()) return address.status();
    if (!config::IsLocalOnly(*address) && !std::exchange(is_exposed, true)) {
      draft.Warn(
          *server,
          "a broker listens beyond loopback only with TLS and accounts; add what `waybill certs` prints, "
          "or insecure = true under [broker] if the network is trusted");
    }
    const std::string node = draft.nodes.Find(server->Attribute("Name"));
    draft.Table("[[node]]");
    draft.Set("name", Text(node));
    draft.Set("address", Text(*address));
    if (const auto links = LinksOf(*server, node, draft); !links.empty()) draft.Set("links", Texts(links));
  }
  return absl::OkStatus();
}

// No warning quotes a URL, which may hold a secret.
void AddEndpoint(const Element& communication, std::vector<std::string>& endpoints, Draft& draft) {
  const std::string url = communication.Attribute("Url");
  if (!absl::EqualsIgnoreCase(communication.Attribute("Type"), "WebService")) {
    draft.Warn(communication, "left out a <Communication> whose Type is not WebService");
  } else if (!absl::StartsWithIgnoreCase(url, "http") || !wire::CheckEndpoint(url).ok()) {
    draft.Warn(communication,
               "left out a web service: its Url must be http:// or https://, without a login or spaces");
  } else {
    draft.Warn(communication,
               "Waybill posts each message to a web service as plain HTTP, not as SOAP; adapt the service");
    endpoints.push_back(url);
  }
}

absl::Status WriteApplications(const Element& root, Draft& draft) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::string>> endpoints;
  draft.applications.Reserve(root.In("Applications"));
  for (const Element* application : root.In("Applications")) {
    if (application->Attribute("Name").empty()) return application->Error("an application needs a Name");
    const std::string name = draft.applications.Declare(application->Attribute("Name"), *application);
    if (endpoints.try_emplace(name).second) names.push_back(name);
    for (const Element& communication : application->children)
      AddEndpoint(communication, endpoints[name], draft);
  }
  for (const std::string& name : names) {
    draft.Table("[[application]]");
    draft.Set("name", Text(name));
    const std::vector<std::string>& urls = endpoints[name];
    if (!urls.empty()) draft.Set("endpoint", urls.size() == 1 ? Text(urls.front()) : Texts(urls));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Imported> Import(const std::string& path) {
  Draft draft;
  const absl::StatusOr<Element> root = ReadDocument(path, draft.warnings);
  if (!root.ok()) return root.status();
  for (const auto step : {DeclareNodes, WriteBroker, WriteNodes, WriteApplications, WriteRoutes}) {
    if (absl::Status done = step(*root, draft); !done.ok()) return done;
  }
  return Imported{std::move(draft.toml), std::move(draft.warnings)};
}

}  // namespace waybill::dotnetmq
