#include "tests/servers/database_server.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>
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

void HandOver(const std::string& folder) {
  if (geteuid() != 0) return;
  const passwd* nobody = getpwnam("nobody");
  if (nobody == nullptr) throw std::runtime_error("there is no user nobody to run PostgreSQL as");
  Checked(chown(folder.c_str(), nobody->pw_uid, nobody->pw_gid), "chown");
}

Command MariaDbOptions(const ScratchFolder& folder) {
  const Command options{"--no-defaults",
                        "--datadir=" + folder.PathOf("data"),
                        "--tmpdir=" + folder.path(),
                        "--innodb-log-file-size=32M",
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

void DatabaseServer::Launch(Command command, const Command& probe) {
  process_.emplace(std::move(command), ProcessOptions{.directory = folder_.path()});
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

PostgresServer::PostgresServer() : PostgresServer(nullptr) {}

PostgresServer::PostgresServer(const PostgresServer* primary) : DatabaseServer("postgresql", SIGQUIT) {
  HandOver(folder().path());
  const Command place{"--no-sync", "--pgdata=" + folder().PathOf("data")};
  if (primary == nullptr) {
    const std::string password = folder().Write("password", kPassword);
    HandOver(password);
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
  Launch(
      Unprivileged("postgres") + Command{"-D", folder().PathOf("data"), "-h", "127.0.0.1", "-p", port(),
                                         "--unix_socket_directories=", "--dynamic_shared_memory_type=mmap"},
      {PostgresProgram("pg_isready"), "--dbname", Login()});
}

std::string PostgresServer::Login() const { return Url("postgres"); }

std::string PostgresServer::Run(const std::string& statements) const {
  return OutputOf({PostgresProgram("psql"), "--no-psqlrc", "--quiet", "--tuples-only", "--no-align",
                   "--set=ON_ERROR_STOP=1", Login()},
                  statements);
}

std::unique_ptr<PostgresServer> PostgresServer::StartSynchronousReplica() {
  std::unique_ptr<PostgresServer> replica(new PostgresServer(this));
  Run("ALTER SYSTEM SET synchronous_standby_names = '*'; SELECT pg_reload_conf();");
  if (!Eventually([this] { return Run("SELECT sync_state FROM pg_stat_replication") == "sync"; }))
    throw std::runtime_error("the replica has not become synchronous");
  return replica;
}

void PostgresServer::Promote() const {
  if (Run("SELECT pg_promote()") != "t") throw std::runtime_error("the replica has not been promoted");
}

MariaDbServer::MariaDbServer() : DatabaseServer("mysql", SIGKILL) {
  const std::string account = std::string(kUser) + "@'127.0.0.1'";
  const std::string setup = "FLUSH PRIVILEGES;\nCREATE USER " + account + " IDENTIFIED BY '" + kPassword +
                            "';\nGRANT ALL ON *.* TO " + account + " WITH GRANT OPTION;\n";
  OutputOf(Command{"/usr/bin/mariadb-install-db"} + MariaDbOptions(folder()) +
           Command{"--skip-test-db", "--extra-file=" + folder().Write("setup.sql", setup)});
  MariaDbServer::Start();
}

void MariaDbServer::Start() {
  Launch(Command{"/usr/sbin/mariadbd"} + MariaDbOptions(folder()) +
             Command{"--bind-address=127.0.0.1", "--port=" + port(), "--socket=" + folder().PathOf("socket"),
                     "--character-set-server=utf8mb4"},
         Client() + Command{"--execute=SELECT 1"});
}

Command MariaDbServer::Client() const {
  return {"/usr/bin/mariadb",
          "--no-defaults",
          "--batch",
          "--skip-column-names",
          "--host=127.0.0.1",
          "--port=" + port(),
          std::string("--user=") + kUser,
          std::string("--password=") + kPassword};
}

std::string MariaDbServer::Run(const std::string& statements) const { return OutputOf(Client(), statements); }

}  // namespace waybill::test_support
