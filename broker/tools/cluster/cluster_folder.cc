#include "broker/tools/cluster/cluster_folder.h"

#include <cerrno>
#include <fstream>
#include <iterator>
#include <set>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "broker/tools/certificates/authority.h"
#include "broker/tools/certificates/pem.h"
#include "broker/tools/cluster/templates.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"

namespace waybill::cluster {
namespace {

namespace fs = std::filesystem;
using certificates::Authority;

constexpr size_t kMachines = 3;
// The first with max_slot_wal_keep_size.
constexpr int64_t kOldestPostgres = 13;
constexpr absl::Duration kDay = absl::Hours(24);
constexpr absl::Duration kDefaultValidity = absl::Hours(24 * 730);
// That of the authorities.
constexpr absl::Duration kLongestValidity = absl::Hours(24 * 365 * 30);
constexpr const char* kRecordFile = "cluster.txt";
constexpr const char* kCommand = "waybill cluster init ";
constexpr const char* kValidityFlag = " --valid ";
constexpr const char* kDatabaseUsers[] = {"waybill", "replicator", "rewinder", "reporter"};

// Throws a filesystem_error, as the functions of std::filesystem in this file do.
std::string ReadWhole(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw fs::filesystem_error("cannot read", path, std::error_code(errno, std::generic_category()));
  return {std::istreambuf_iterator<char>(file), {}};
}

void CopyTo(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  fs::copy_file(from, to);
}

absl::Status WriteTo(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  return certificates::WriteSecret(path, text);
}

// In a form that `--valid` takes.
std::string ValidityText(absl::Duration validity) {
  return validity % kDay == absl::ZeroDuration() ? absl::StrCat(validity / kDay, "d")
                                                 : absl::StrCat(absl::ToInt64Seconds(validity), "s");
}

std::string CommandOf(const Plan& plan) {
  return absl::StrCat(kCommand, absl::StrJoin(plan.hosts, " "), " --node ", plan.node, " --postgresql ",
                      plan.postgres_version);
}

// The command that the folder was written by, and apart from it the value of its `--valid`.
std::pair<std::string, std::string> ReadRecord(const fs::path& folder) {
  std::ifstream file(folder / kRecordFile);
  std::string line;
  std::getline(file, line);
  return absl::StrSplit(line, kValidityFlag);
}

// Notes the plan in the folder, and fills in its validity.
absl::Status Claim(Plan& plan, const fs::path& folder) {
  if (fs::exists(folder / kRecordFile)) {
    if (absl::Status same = CheckSameCluster(plan, folder); !same.ok()) return same;
    if (!plan.validity)
      plan.validity = wire::ParseDuration(ReadRecord(folder).second).value_or(kDefaultValidity);
  } else if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    return absl::FailedPreconditionError(wire::Quoted(folder.native()) +
                                         " exists, and is not an empty folder");
  }
  const absl::Duration validity = plan.validity.value_or(kDefaultValidity);
  plan.validity = validity;
  fs::create_directories(folder);
  fs::permissions(folder, fs::perms::owner_all);
  return WriteTo(folder / kRecordFile,
                 absl::StrCat(CommandOf(plan), kValidityFlag, ValidityText(validity), "\n"));
}

// etcd and Patroni let in whoever has a certificate of their authority, so it is not the one of the accounts.
absl::Status IssueSecrets(const Plan& plan, const fs::path& folder) {
  const absl::StatusOr<Authority> brokers = Authority::Open(folder / "secrets");
  if (!brokers.ok()) return brokers.status();
  const absl::StatusOr<Authority> databases = Authority::Open(folder / "database");
  if (!databases.ok()) return databases.status();
  const absl::Duration validity = plan.validity.value_or(kDefaultValidity);
  absl::Status status = brokers->IssueNode(plan.node, plan.hosts, validity);
  status.Update(brokers->IssueAccount("admin", validity));
  for (const std::string& host : plan.hosts) status.Update(databases->IssueNode(host, {host}, validity));
  for (const char* user : kDatabaseUsers)
    status.Update(certificates::CreateSecret(folder / "database" / absl::StrCat(user, ".password")));
  return status;
}

// `pattern` for each host, which stands in it as $0, with commas between.
std::string ForEachHost(const Plan& plan, const char* pattern) {
  return absl::StrJoin(plan.hosts, ",", [&](std::string* text, const std::string& host) {
    absl::StrAppend(text, absl::StrReplaceAll(pattern, {{"$0", host}}));
  });
}

Values SharedValues(const Plan& plan, const fs::path& folder) {
  Values values{{"{{node}}", plan.node},
                {"{{postgres_version}}", absl::StrCat(plan.postgres_version)},
                {"{{hosts}}", ForEachHost(plan, "$0")},
                {"{{quoted_hosts}}", ForEachHost(plan, "\"$0\"")},
                {"{{brokers}}", ForEachHost(plan, "$0:10905")},
                {"{{databases}}", ForEachHost(plan, "$0:10907")},
                {"{{etcd_servers}}", ForEachHost(plan, "$0:10909")},
                {"{{etcd_peers}}", ForEachHost(plan, "$0=https://$0:10910")}};
  for (const char* user : kDatabaseUsers) {
    const std::string password = ReadWhole(folder / "database" / absl::StrCat(user, ".password"));
    values[absl::StrCat("{{", user, "_password}}")] = std::string(absl::StripAsciiWhitespace(password));
  }
  return values;
}

void CopyBrokerFiles(const Plan& plan, const fs::path& folder, const fs::path& to) {
  const std::string node = "secrets/nodes/" + plan.node;
  for (const std::string& file :
       std::vector<std::string>{"waybill.toml", "secrets/ca.pem", node + ".pem", node + ".key",
                                "database/ca.pem", "database/waybill.password"}) {
    CopyTo(folder / file, to / file);
  }
  for (const fs::path& file : fs::directory_iterator(folder / "secrets/accounts")) {
    if (const fs::path relative = file.lexically_relative(folder); IsCopiedSecret(relative))
      CopyTo(file, to / relative);
  }
}

void CopyMachineCertificate(const std::string& host, const fs::path& folder, const fs::path& to) {
  CopyTo(folder / "database/ca.pem", to / "ca.pem");
  CopyTo(folder / "database/nodes" / (host + ".pem"), to / "machine.pem");
  CopyTo(folder / "database/nodes" / (host + ".key"), to / "machine.key");
}

absl::Status WriteMachine(const Plan& plan, const std::string& host, const fs::path& folder, Values values) {
  const fs::path machine = folder / "machines" / host;
  fs::remove_all(machine);
  fs::create_directories(machine);
  fs::permissions(machine, fs::perms::owner_all);
  CopyBrokerFiles(plan, folder, machine / "waybill");
  CopyMachineCertificate(host, folder, machine / "waybill-etcd");
  CopyMachineCertificate(host, folder, machine / "waybill-patroni");
  values["{{host}}"] = host;
  for (const fs::path file :
       {"install.sh", "join_etcd.py", "waybill/odbcinst.ini", "waybill-etcd/etcd.yml",
        "waybill-patroni/patroni.yml", "waybill-patroni/bootstrap.sql", "waybill-patroni/report.py",
        "systemd/waybill-report.service", "systemd/waybill-etcd.service", "systemd/waybill-patroni.service",
        "systemd/waybill.service.d/cluster.conf"}) {
    if (absl::Status written = WriteTo(machine / file, Render(file.filename(), values)); !written.ok())
      return written;
  }
  fs::permissions(machine / "install.sh", fs::perms::owner_all);
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> WriteFiles(Plan plan, const fs::path& folder) {
  absl::Status status = Claim(plan, folder);
  if (status.ok()) status = IssueSecrets(plan, folder);
  if (!status.ok()) return status;
  const Values values = SharedValues(plan, folder);
  status = WriteTo(folder / "admin.env", Render("admin.env", values));
  if (!fs::exists(folder / "waybill.toml"))
    status.Update(WriteTo(folder / "waybill.toml", Render("waybill.toml", values)));
  for (const std::string& host : plan.hosts) {
    if (status.ok()) status = WriteMachine(plan, host, folder, values);
  }
  if (!status.ok()) return status;
  return plan.validity.value_or(kDefaultValidity);
}

}  // namespace

absl::Status CheckPlan(const Plan& plan) {
  if (plan.hosts.size() != kMachines)
    return absl::InvalidArgumentError(absl::StrCat("name three hosts, not ", plan.hosts.size()));
  // Patroni names a machine's replication slot so.
  std::set<std::string> slots;
  for (const std::string& host : plan.hosts)
    slots.insert(absl::StrReplaceAll(host, {{"-", "_"}, {".", "_"}}));
  if (slots.size() != kMachines)
    return absl::InvalidArgumentError("the three hosts must differ, and in more than dots and hyphens");
  if (plan.postgres_version < kOldestPostgres)
    return absl::InvalidArgumentError(
        absl::StrCat("a cluster needs PostgreSQL ", kOldestPostgres, " or later"));
  if (plan.validity && (*plan.validity < absl::Seconds(1) || *plan.validity > kLongestValidity))
    return absl::InvalidArgumentError("the certificates must hold for between 1s and 10950d");
  return absl::OkStatus();
}

std::optional<fs::path> FindFolder(const fs::path& path) {
  std::error_code ignored;
  for (fs::path folder = fs::weakly_canonical(fs::absolute(path, ignored), ignored);
       folder.has_relative_path(); folder = folder.parent_path()) {
    if (ReadRecord(folder).first.starts_with(kCommand)) return folder;
  }
  return std::nullopt;
}

absl::Status CheckSameCluster(const Plan& plan, const fs::path& folder) {
  const std::string earlier = ReadRecord(folder).first;
  if (earlier == CommandOf(plan)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(wire::Quoted(folder.native()), " holds another cluster, from: ", earlier));
}

bool IsCopiedSecret(const fs::path& file) {
  return file == "database/waybill.password" ||
         (file.parent_path() == "secrets/accounts" && file.extension() == ".token");
}

absl::StatusOr<absl::Duration> WriteFolder(const Plan& plan, const fs::path& folder) {
  if (absl::Status valid = CheckPlan(plan); !valid.ok()) return valid;
  try {
    return WriteFiles(plan, folder);
  } catch (const fs::filesystem_error& error) {
    return absl::ErrnoToStatus(error.code().value(), "cannot use " + wire::Quoted(error.path1().native()));
  }
}

}  // namespace waybill::cluster
