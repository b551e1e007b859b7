#include "tests/servers/database_server.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "tests/support/eventually.h"

namespace waybill::test_support {
namespace {

using Command = std::vector<std::string>;

Command operator+(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Debian keeps each version's programs in a folder of its own.
std::string PostgresProgram(const std::string& name) {
  std::filesystem::path newest;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql")) {
    if (exists(version.path() / "bin/postgres")) newest = std::max(newest, version.path());
  }
  return newest / "bin" / name;
}

// PostgreSQL refuses to run as root. The signal makes it end, and clean up, if the test dies.
Command Unprivileged(const std::string& program) {
  Command command{"/usr/bin/setpriv", "--pdeathsig=QUIT"};
  if (geteuid() == 0) command = command + Command{"--reuid=nobody", "--regid=nogroup", "--clear-groups"};
  return command + Command{PostgresProgram(program)};
}

void ChownToNobody(const std::string& folder) {
  if (geteuid() != 0) return;
  const passwd* nobody = getpwnam("nobody");
  if (nobody == nullptr) throw std::runtime_error("there is no user nobody to run PostgreSQL as");
  Checked(chown(folder.c_str(), nobody->pw_uid, nobody->pw_gid), "chown");
}

// Empty for MariaDB.
std::string MySqlPrefix() {
  const char* prefix = std::getenv("WAYBILL_TEST_MYSQL");  // NOLINT(concurrency-mt-unsafe): only read
  return prefix == nullptr ? "" : prefix;
}

Command MySqlOptions(const ScratchFolder& folder) {
  const Command options{
      "--no-defaults",
      "--datadir=" + folder.PathOf("data"),
      "--tmpdir=" + folder.path(),
      MySqlPrefix().empty() ? "--innodb-log-file-size=32M" : "--innodb-redo-log-capacity=32M",
      "--innodb-buffer-pool-size=64M",
      "--skip-name-resolve"};
  return geteuid() == 0 ? options + Command{"--user=root"} : options;
}

}  // namespace

std::string DatabaseServer::NewDatabase() {
  std::string name = "db" + std::to_string(++databases_);
  Run("CREATE DATABASE " + name);
  return name;
}

std::string DatabaseServer::Url(const std::string& database) const {
  return scheme_ + "://" + kUser + ":" + kPassword + "@" + address() + "/" + database;
}

std::string DatabaseServer::port() const { return address().substr(address().rfind(':') + 1); }

void DatabaseServer::Kill() {
  if (!process_) return;
  process_->Signal(kill_signal_);
  process_->Wait();
  process_.reset();
}

void DatabaseServer::Launch(Command command, const Command& probe,
                            const std::map<std::string, std::string>& environment) {
  process_.emplace(std::move(command),
                   ProcessOptions{.directory = folder_.path(), .environment = environment});
  const bool settled = Eventually([&] {
    return !process_->running() ||
           (ConnectToLoopback(address()).get() >= 0 && RunToEnd(probe).exit_code == 0);
  });
  if (!settled || !process_->running())
    throw std::runtime_error("the " + scheme_ + " server has not started:\n" + process_->err());
}

std::string DatabaseServer::OutputOf(const Command& command, const std::string& input) {
  Finished finished = RunToEnd(command, input, {.directory = "/"});
  if (finished.exit_code != 0)
    throw std::runtime_error(command[0] + " failed:\n" + finished.out + finished.err);
  if (finished.out.ends_with('\n')) finished.out.pop_back();
  return finished.out;
}

PostgresServer::PostgresServer(const std::string& messages_locale)
    : PostgresServer(nullptr, messages_locale) {}

PostgresServer::PostgresServer(const PostgresServer* primary, const std::string& messages_locale)
    : DatabaseServer("postgresql", SIGQUIT), messages_locale_(messages_locale) {
  if (!messages_locale.empty())
    OutputOf({"/usr/bin/localedef", "-i", messages_locale, "-f", "UTF-8", folder().PathOf(messages_locale)});
  ChownToNobody(folder().path());
  const Command place{"--no-sync", "--pgdata=" + folder().PathOf("data")};
  if (primary == nullptr) {
    const std::string password = folder().Write("password", kPassword);
    ChownToNobody(password);
    OutputOf(
        Unprivileged("initdb") + place +
        Command{"--username", kUser, "--pwfile", password, "--auth=md5", "--encoding=UTF8", "--locale=C"});
  } else {
    OutputOf(Unprivileged("pg_basebackup") + place +
             Command{"--dbname", primary->Login(), "--write-recovery-conf", "--checkpoint=fast"});
  }
  PostgresServer::Start();
}

void PostgresServer::Start() {
  const Command options{"-D",
                        folder().PathOf("data"),
                        "-h",
                        "127.0.0.1",
                        "-p",
                        port(),
                        "--unix_socket_directories=",
                        "--dynamic_shared_memory_type=mmap",
                        "--lc_messages=" + (messages_locale_.empty() ? "C" : messages_locale_)};
  Launch(Unprivileged("postgres") + options, {PostgresProgram("pg_isready"), "--dbname", Login()},
         {{"LOCPATH", folder().path()}});
}

std::string PostgresServer::Login() const { return Url("postgres"); }

std::string PostgresServer::Run(const std::string& statements) const {
  return OutputOf({PostgresProgram("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
                   "--set=ON_ERROR_STOP=1", Login()},
                  statements);
}

std::unique_ptr<PostgresServer> PostgresServer::StartSynchronousReplica() {
  std::unique_ptr<PostgresServer> replica(new PostgresServer(this, messages_locale_));
  Run("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf();");
  if (!Eventually([this] { return Run("SELECT sync_state FROM pg_stat_replication") == "sync"; }))
    throw std::runtime_error("the replica has not become synchronous");
  return replica;
}

void PostgresServer::Promote() const {
  if (Run("SELECT pg_promote()") != "t") throw std::runtime_error("the replica has not been promoted");
}

MySqlServer::MySqlServer(Command options) : DatabaseServer("mysql", SIGKILL), options_(std::move(options)) {
  const std::string account = std::string(kUser) + "@'127.0.0.1'";
  const std::string setup = folder().Write(
      "setup.sql", "FLUSH PRIVILEGES;\nCREATE USER " + account + " IDENTIFIED BY '" + kPassword +
                       "';\nGRANT ALL ON *.* TO " + account + " WITH GRANT OPTION;\n");
  if (MySqlPrefix().empty()) {
    OutputOf(Command{"/usr/bin/mariadb-install-db"} + MySqlOptions(folder()) +
             Command{"--skip-test-db", "--extra-file=" + setup});
  } else {
    OutputOf(Command{MySqlPrefix() + "/bin/mysqld"} + MySqlOptions(folder()) +
             Command{"--initialize-insecure", "--init-file=" + setup});
  }
  MySqlServer::Start();
}

void MySqlServer::Start() {
  const Command network{"--bind-address=127.0.0.1", "--port=" + port(),
                        "--socket=" + folder().PathOf("socket"), "--character-set-server=utf8mb4"};
  // The options make MySQL start as MariaDB does by default.
  const Command server = MySqlPrefix().empty()
                             ? Command{"/usr/sbin/mariadbd"} + MySqlOptions(folder())
                             : Command{MySqlPrefix() + "/bin/mysqld"} + MySqlOptions(folder()) +
                                   Command{"--mysqlx=OFF", "--tls-version=", "--skip-log-bin",
                                           "--plugin-load=semisync_source.so"};
  Launch(server + network + options_, Client() + Command{"--execute=SELECT 1"});
}

Command MySqlServer::Client() const {
  // Without TLS, MySQL takes a password only encrypted with its public key.
  const Command client = MySqlPrefix().empty() ? Command{"/usr/bin/mariadb", "--no-defaults"}
                                               : Command{MySqlPrefix() + "/bin/mysql", "--no-defaults",
                                                         "--get-server-public-key"};
  return client +
         Command{"--batch",          "--skip-column-names",          "--host=127.0.0.1",
                 "--port=" + port(), std::string("--user=") + kUser, std::string("--password=") + kPassword};
}

std::string MySqlServer::Run(const std::string& statements) const { return OutputOf(Client(), statements); }

}  // namespace waybill::test_support
