#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/client/desk_service.h"
#include "tests/client/matchers.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"
#include "waybill/testing/test_broker.h"

namespace waybill::story {

using absl::Hours;
using absl::Milliseconds;
using absl::Minutes;
using absl::Seconds;
using test_support::Eventually;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;
using Report = admin::MessageReport;

inline constexpr absl::Duration kPatience = absl::FromChrono(test_support::kPatience);

// What most tests need, for any broker: the application Shop calls the application Desk.
class ShopAndDesk {
 public:
  explicit ShopAndDesk(std::string broker_address);

  ClientOptions Options(ClientOptions options = {}) const;
  Client Connect(std::string_view application, ClientOptions options = {}) const;
  // Starts an instance of Desk that writes in the journal.
  [[nodiscard]] DeskInstance StartDesk(Script script = {}, ClientOptions options = {});

  // Posts Desk/File, and waits until it is accepted.
  MessageId File(std::string text, const CallOptions& options = {}) const;
  // The same for many, which do not wait for each other.
  void FileAll(const Texts& texts, const CallOptions& options = {}) const;

  // Takes an admin::Request in text format, and joins all its pages.
  absl::StatusOr<admin::Response> TryAskAdmin(const std::string& request) const;
  admin::Response AskAdmin(const std::string& request) const { return Must(TryAskAdmin(request)); }
  // Takes the fields of admin::ApplicationSettings in text format.
  void ConfigureDesk(const std::string& settings) const;
  admin::ApplicationStatus StatusOfDesk() const;
  Report Trace(const MessageId& id) const { return Must(Admin(shop).Trace(id)); }
  std::vector<Report> DeadLetters() const;

  // Waits until Shop is connected and Desk has this many instances.
  void AwaitInstances(uint32_t count) const;
  // Waits until Desk's queue is empty.
  void AwaitDrained() const;

  const std::string address;
  Journal journal;
  const Client shop;
  const DeskProxy desk;
};

// For use in an admin request's text.
std::string IdField(const MessageId& id);
std::vector<MessageId> IdsIn(const admin::Response& response);

struct WithTestBroker {
  testing::TestBroker broker;
};

// The same with a broker whose time is moved by hand.
class ClientTest : public ::testing::Test, protected WithTestBroker, protected ShopAndDesk {
 protected:
  explicit ClientTest(const testing::TestBrokerOptions& options = {})
      : WithTestBroker{testing::TestBroker(options)}, ShopAndDesk(broker.address()) {}

  // Lets time pass, and gives the texts of the handlers that started since the last look.
  Texts HandledWithin(absl::Duration span);
  Texts Handled() { return HandledWithin(absl::ZeroDuration()); }
  // Restarts the broker, and waits until Shop and Desk's instances are back.
  void Restart();
};

}  // namespace waybill::story
