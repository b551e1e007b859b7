#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/loopback.h"
#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

namespace waybill::test_support {

// A database server, on a free loopback port and with its data in a scratch folder. It runs
// from construction to destruction. What cannot succeed throws std::runtime_error, with the server's log.
// Making one takes seconds, so let the tests of a program share it, each with a NewDatabase().
class DatabaseServer {
 public:
  // The account may do anything.
  static constexpr const char* kUser = "waybill";
  static constexpr const char* kPassword = "open-sesame-4711";

  virtual ~DatabaseServer() = default;

  // Creates an empty database in UTF-8, and gives its name.
  std::string NewDatabase();
  // With the user and the password.
  std::string Url(const std::string& database) const;

  // Ends it as a crash would, and waits for that.
  void Kill();
  // Starts it again on the same port and data, and waits until it answers.
  virtual void Start() = 0;

  // Runs statements through the server's own client, and gives what they print, without the last line's end.
  virtual std::string Run(const std::string& statements) const = 0;

  // "127.0.0.1:PORT".
  const std::string& address() const { return port_.address(); }
  std::string port() const;

 protected:
  DatabaseServer(std::string scheme, int kill_signal)
      : scheme_(std::move(scheme)), kill_signal_(kill_signal) {}

  // Runs the server until `probe` succeeds.
  void Launch(std::vector<std::string> command, const std::vector<std::string>& probe,
              const std::map<std::string, std::string>& environment = {});
  static std::string OutputOf(const std::vector<std::string>& command, const std::string& input = "");
  const ScratchFolder& folder() const { return folder_; }

 private:
  const std::string scheme_;
  const int kill_signal_;
  ScratchFolder folder_;
  LoopbackPort port_;
  std::optional<Process> process_;
  int databases_ = 0;
};

class PostgresServer final : public DatabaseServer {
 public:
  // `messages_locale` is as "de_DE", for a server whose errors are not in English.
  explicit PostgresServer(const std::string& messages_locale = "");
  ~PostgresServer() override { Kill(); }

  void Start() override;
  std::string Run(const std::string& statements) const override;

  // Starts a copy, for which every commit here waits from now on.
  std::unique_ptr<PostgresServer> StartSynchronousReplica();
  // Makes a replica accept writes.
  void Promote() const;

 private:
  PostgresServer(const PostgresServer* primary, const std::string& messages_locale);

  std::string Login() const;

  const std::string messages_locale_;
};

// Debian's MariaDB, or else the MySQL under the installation prefix that $WAYBILL_TEST_MYSQL names. It has no
// TLS.
class MySqlServer final : public DatabaseServer {
 public:
  // `options` are added to the server's command line.
  explicit MySqlServer(std::vector<std::string> options = {});

  void Start() override;
  std::string Run(const std::string& statements) const override;

 private:
  std::vector<std::string> Client() const;

  const std::vector<std::string> options_;
};

}  // namespace waybill::test_support
