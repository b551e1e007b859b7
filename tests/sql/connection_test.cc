// The ODBC wrapper, on each real database.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <clocale>
#include <cstdlib>

#include "tests/sql/databases.h"

namespace waybill::sql_test {
namespace {

using namespace std::string_literals;
using Code = absl::StatusCode;
using sql::Bytes;
using sql::Database;
using sql::Rows;
using test_support::DatabaseServer;
using testing::HasSubstr;
using testing::Not;

TEST(DatabaseTest, NameHoldsNoPassword) {
  const std::pair<const char*, const char*> names[] = {
      {"postgresql://shop:s3cret@a:1,[::1]:2,c/orders?sslmode=require",
       "postgresql://shop@a:1,[::1]:2,c/orders"},
      {" MySQL://shop:s3cret@/:?@a/orders\r\n", "mysql://shop@a/orders"},
      {"postgres://a/orders?password=s3cret", "postgres://a/orders"},
      {"DSN=orders; UID=shop; Pwd = {s3cret;}};Server=s3cret};Port=1;", "DSN=orders;Port=1"},
      {"sqlite://data/a.db", "sqlite:///etc/data/a.db"},
      {"sqlite:///var/a.db", "sqlite:///var/a.db"}};
  for (const auto& [text, name] : names)
    EXPECT_EQ(Database::Parse(text, {.folder = "/etc"}).value().name(), name);
}

TEST(DatabaseTest, ErrorNamesTheCauseAndQuotesNothing) {
  const std::pair<const char*, const char*> errors[] = {
      {"oracle://shop:s3cret@a/orders", "does not start with"},
      {"shop:s3cret@a/orders", "does not start with"},
      {"mysql://shop:s3cret@a", "names no database"},
      {"mysql://shop:s3cret@/orders", "names no host"},
      {"mysql://shop:s3cret/orders", "port"},
      {"mysql://shop:s3cret@a:65536/orders", "port"},
      {"mysql://shop@a/orders?password=s3cret@b/c", "has an @"},
      {"mysql://shop:s3cret@a/orders%3BSERVER=b", "only in its password"},
      {"mysql://shop@a/orders?s3cret", "NAME=VALUE"},
      {"mysql://shop:s3cret@a/orders?sslmode=require", "SSLVERIFY"},
      {"postgresql://shop:s3cret@a/orders?sslmode=true", "verify-full"},
      {"mysql://shop:s3cret@a/orders?SSLVERIFY=required", "SSLVERIFY is"},
      {"mysql://shop:s3cret@a/orders?TLSVERSION=1.3", "TLSv1.3"},
      {"sqlserver://shop:s3cret@a/orders?Encrypt=true", "Encryption=require"},
      {"sqlserver://shop:s3cret@a/orders?Encryption=yes", "off, request, require"},
      {"Driver={MariaDB Unicode};PWD=s3cret;SslVerify=true", "only as 0 or 1"},
      {"Driver={PostgreSQL Unicode};PWD=s3cret;SSLmode=Require", "verify-full"},
      {"DSN=a;PWD={s3cret", "without its }"},
      {"DSN=a;PWD=x;s3cret", "NAME=VALUE"},
      {"PWD=s3cret", "no Driver and no DSN"},
      {"sqlite://", "path"}};
  for (const auto& [text, cause] : errors) {
    const std::string error = Database::Parse(text).status().ToString();
    EXPECT_THAT(error, AllOf(HasSubstr("INVALID_ARGUMENT"), HasSubstr(cause), Not(HasSubstr("s3cret"))))
        << text;
  }
}

class ConnectionTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string blob = GetParam() == kPostgres ? "BYTEA" : GetParam() == kMySql ? "LONGBLOB" : "BLOB";
    ASSERT_EQ(session_->Execute("CREATE TABLE t (id BIGINT PRIMARY KEY CHECK (id <> 13), words TEXT, bytes " +
                                blob + ")"),
              absl::OkStatus());
  }

  absl::Status Insert(int64_t id, sql::Parameter words = {}, sql::Parameter bytes = {}) {
    return session_->Execute("INSERT INTO t VALUES (?, ?, ?)", {id, words, bytes}).status();
  }
  Rows Ids() { return session_->Query("SELECT id FROM t ORDER BY id").value(); }

  const test_support::ScratchFolder folder_;
  const std::string url_ = NewDatabase(GetParam(), folder_.path());
  std::unique_ptr<sql::Connection> session_ = Connect(url_);
};

INSTANTIATE_TEST_SUITE_P(Databases, ConnectionTest, testing::Values(kPostgres, kMySql, kSqlite),
                         kNamedByKind);

TEST_P(ConnectionTest, ValuesComeBackAsTheyWent) {
  std::string words = "'); DROP TABLE t; -- ? {x} \\ \r\n";
  std::string bytes;
  for (int i = 0; i < 3000; ++i) words += "é€😀";
  for (int i = 0; i < 70'000; ++i) bytes += static_cast<char>(i);
  ASSERT_EQ(Insert(INT64_MIN), absl::OkStatus());
  ASSERT_EQ(Insert(1, "", Bytes{"\0"s}), absl::OkStatus());
  ASSERT_EQ(Insert(2, "é€😀", Bytes{"x'41'"}), absl::OkStatus());
  ASSERT_EQ(Insert(INT64_MAX, words, Bytes{bytes}), absl::OkStatus());
  const Rows expected{{std::to_string(INT64_MIN), std::nullopt, std::nullopt},
                      {"1", "", "\0"s},
                      {"2", "é€😀", "x'41'"},
                      {std::to_string(INT64_MAX), words, bytes}};
  EXPECT_TRUE(session_->Query("SELECT * FROM t ORDER BY id").value() == expected);
  EXPECT_TRUE(session_->Query("SELECT * FROM t WHERE id <> ? ORDER BY id", {int64_t{9}}).value() == expected);
  // The server has the same characters, and not just the same bytes.
  const std::string length = GetParam() == kSqlite ? "length" : "char_length";
  EXPECT_EQ(session_->Query("SELECT " + length + "(words) FROM t WHERE id = 2").value(), Rows{{"3"}});
  EXPECT_EQ(session_->Execute("UPDATE t SET words = words WHERE id > ?", {int64_t{0}}).value(), 3);
  EXPECT_EQ(session_->Execute("DELETE FROM t WHERE id = ?", {int64_t{9}}).value(), 0);
}

TEST_P(ConnectionTest, BadRowsAreToldApartAndSpoilNothing) {
  ASSERT_EQ(Insert(1), absl::OkStatus());
  EXPECT_EQ(Insert(1).code(), Code::kAlreadyExists);
  EXPECT_EQ(Insert(13).code(), Code::kInvalidArgument);
  EXPECT_EQ(Insert(2, "a\0b"s).code(), Code::kInvalidArgument);
  if (GetParam() != kSqlite) {
    EXPECT_EQ(Insert(2, "\xff").code(), Code::kInvalidArgument);
  }
  EXPECT_EQ(session_->Execute("DELETE FROM " + session_->Quote("no\"such`table")).code(),
            Code::kFailedPrecondition);
  EXPECT_EQ(Insert(3), absl::OkStatus());
  EXPECT_EQ(Ids(), (Rows{{"1"}, {"3"}}));
}

TEST_P(ConnectionTest, TransactionCommitsWhollyOrNotAtAll) {
  const auto insert_both = [this](int64_t first, int64_t second) {
    return session_->Transact([&] {
      Insert(first).IgnoreError();
      Insert(second).IgnoreError();
      return absl::OkStatus();
    });
  };
  EXPECT_EQ(insert_both(1, 2), absl::OkStatus());
  EXPECT_EQ(insert_both(3, 13).code(), Code::kInvalidArgument);
  EXPECT_EQ(session_->Transact([this] { return Insert(4).ok() ? absl::CancelledError() : absl::OkStatus(); }),
            absl::CancelledError());
  session_ = Connect(url_);
  EXPECT_EQ(Ids(), (Rows{{"1"}, {"2"}}));
}

TEST_P(ConnectionTest, WaitForALockEnds) {
  const auto impatient = Connect(url_, {.statement_timeout = absl::Milliseconds(500)});
  absl::Status waited;
  EXPECT_EQ(session_->Transact([&] {
    absl::Status inserted = Insert(1);
    waited = impatient->Execute("INSERT INTO t (id) VALUES (1)");
    return inserted;
  }),
            absl::OkStatus());
  EXPECT_THAT(waited.code(), testing::AnyOf(Code::kAborted, Code::kDeadlineExceeded)) << waited;
}

class ServerTest : public ConnectionTest {
 protected:
  // The test's URL with another login.
  absl::Status OpenAs(const std::string& user, const std::string& password) const {
    const std::string url = url_.substr(0, url_.find("//") + 2) + user + url_.substr(url_.find('@'));
    return sql::Connection::Open(Database::Parse(url, {.password = password}).value()).status();
  }

  DatabaseServer& server_ = ServerOf(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Databases, ServerTest, testing::Values(kPostgres, kMySql), kNamedByKind);

TEST_P(ServerTest, CommitOnALostConnectionIsUnavailable) {
  const auto idle = Connect(url_);
  const absl::Status committed = session_->Transact([this] {
    absl::Status inserted = Insert(1);
    server_.Kill();
    return inserted;
  });
  EXPECT_EQ(committed.code(), Code::kUnavailable) << committed;
  EXPECT_EQ(OpenAs(DatabaseServer::kUser, DatabaseServer::kPassword).code(), Code::kUnavailable);
  server_.Start();
  EXPECT_EQ(idle->Query("SELECT id FROM t WHERE id = ?", {int64_t{1}}).status().code(), Code::kUnavailable);
  EXPECT_EQ(Insert(2).code(), Code::kUnavailable);
  session_ = Connect(url_);
  EXPECT_EQ(Ids(), Rows{});
}

TEST_P(ServerTest, ConnectingLeavesTheProgramsLocaleAlone) {
  std::setlocale(LC_CTYPE, "C");
  setenv("LC_ALL", "C.UTF-8", 1);
  const absl::Status opened = OpenAs(DatabaseServer::kUser, DatabaseServer::kPassword);
  unsetenv("LC_ALL");
  EXPECT_EQ(opened, absl::OkStatus());
  EXPECT_STREQ(std::setlocale(LC_CTYPE, nullptr), "C");
}

TEST_P(ServerTest, PasswordMayHoldAnything) {
  const std::string password = "{a};b=c}} %41+\"é";
  server_.Run(GetParam() == kPostgres ? "CREATE USER odd PASSWORD '" + password + "'"
                                      : "SET NAMES utf8mb4; CREATE USER odd@'127.0.0.1' IDENTIFIED BY '" +
                                            password + "'; GRANT ALL ON *.* TO odd@'127.0.0.1'");
  EXPECT_EQ(OpenAs("odd", password), absl::OkStatus());
  EXPECT_EQ(OpenAs("odd:%7Ba};b=c}}%20%2541+\"é", ""), absl::OkStatus());
  EXPECT_EQ(OpenAs("odd", "wrong").code(), Code::kUnauthenticated);
}

TEST_P(ServerTest, ErrorThatEchoesThePasswordIsRedacted) {
  const absl::Status error = session_->Execute("DELETE FROM " + session_->Quote(DatabaseServer::kPassword));
  EXPECT_THAT(error.ToString(), AllOf(HasSubstr("***"), Not(HasSubstr(DatabaseServer::kPassword))));
}

TEST_P(ServerTest, MissingDatabaseIsNoOutage) {
  const absl::Status opened = sql::Connection::Open(Database::Parse(server_.Url("absent")).value()).status();
  EXPECT_THAT(opened.ToString(), AllOf(HasSubstr("FAILED_PRECONDITION"), HasSubstr("absent")));
}

TEST_P(ServerTest, DemandForTlsIsNotDropped) {
  using Options = std::vector<std::string>;
  for (const std::string& option : GetParam() == kPostgres
                                       ? Options{"sslmode=require"}
                                       : Options{"sslverify=1", "SSLVERIFY=true", "SSLVERIFY=Yes",
                                                 "SSLCAPATH=" + folder_.path(), "TLSVERSION=TLSv1.3"}) {
    const absl::Status opened = sql::Connection::Open(Database::Parse(url_ + "?" + option).value()).status();
    EXPECT_THAT(opened.ToString(), HasSubstr("SSL")) << option;
  }
}

TEST_P(ServerTest, ReadOnlyServerIsUnavailable) {
  const auto set_read_only = [this](const std::string& value) {
    server_.Run(GetParam() == kPostgres ? "ALTER DATABASE " + url_.substr(url_.rfind('/') + 1) +
                                              " SET default_transaction_read_only = " + value
                                        : "SET GLOBAL read_only = " + value);
  };
  set_read_only("ON");
  EXPECT_THAT(OpenAs(DatabaseServer::kUser, DatabaseServer::kPassword).ToString(),
              AllOf(HasSubstr("UNAVAILABLE"), HasSubstr("read-only")));
  set_read_only("OFF");
  EXPECT_EQ(OpenAs(DatabaseServer::kUser, DatabaseServer::kPassword), absl::OkStatus());
}

TEST_P(ServerTest, TooManyConnectionsIsAnOutage) {
  server_.Run(GetParam() == kPostgres
                  ? "CREATE USER busy PASSWORD 'open-up' CONNECTION LIMIT 1"
                  : "CREATE USER busy@'127.0.0.1' IDENTIFIED BY 'open-up' WITH MAX_USER_CONNECTIONS 1;"
                    " GRANT ALL ON *.* TO busy@'127.0.0.1'");
  const auto first =
      Connect(url_.substr(0, url_.find("//") + 2) + "busy:open-up" + url_.substr(url_.find('@')));
  EXPECT_EQ(OpenAs("busy", "open-up").code(), Code::kUnavailable);
}

TEST_P(ServerTest, TakesTheFirstServerThatAnswers) {
  const test_support::LoopbackPort refusing;
  const test_support::LoopbackPort silent;
  silent.Listen();
  std::string url = url_;
  url.insert(url.find('@') + 1, refusing.address() + "," + silent.address() + ",");
  session_ = Connect(url, {.connect_timeout = absl::Seconds(2)});
  EXPECT_EQ(Insert(1), absl::OkStatus());
}

}  // namespace
}  // namespace waybill::sql_test
