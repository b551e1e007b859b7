#include "tests/torture/backup_workload.h"

#include <atomic>
#include <filesystem>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "absl/time/clock.h"
#include "tests/support/broker_process.h"

namespace torture {
namespace {

constexpr int kBacklog = 50;

// Leaves messages waiting in the node's application Unread.
void FillBacklog(const Driver& driver, const Node& node, const std::string& page) {
  for (const int number : UpTo(kBacklog))
    driver.Send("Unread@" + node.name(), LedgerMethods::kAdd, EntryOf(page, number));
  admin::Request peek;
  peek.set_node(node.name());
  peek.mutable_peek()->set_application("Unread");
  RetryUntilOk("a backlog that is incomplete",
               [&] { return OkIf(driver.Administer(peek).messages_size() == kBacklog); });
}

void PurgeBacklog(const Driver& driver, const Node& node) {
  admin::Request purge;
  purge.set_node(node.name());
  purge.mutable_purge()->set_application("Unread");
  driver.Administer(purge);
}

// Sends numbered entries for as long as `action` runs, and gives how many.
int SendDuring(const Driver& driver, const waybill::Address& to, const std::string& page,
               const std::function<void()>& action) {
  std::atomic<bool> done = false;
  std::future<int> sent = std::async(std::launch::async, [&] {
    int count = 0;
    for (; !done; absl::SleepFor(absl::Milliseconds(20)))
      driver.Send(to, LedgerMethods::kAdd, EntryOf(page, count++));
    return count;
  });
  {
    const absl::Cleanup stop = [&] { done = true; };
    action();
  }
  return sent.get();
}

void TakeBackup(const Driver& driver, const Node& node, const std::string& folder) {
  RetryUntilOk("a backup", [&] {
    const support::Finished backup =
        support::RunToEnd({support::ProgramPath("waybill"), "backup", folder, "--timeout", "10s"}, "",
                          driver.credentials().ProcessOptionsFor("Driver", node.address()));
    if (backup.exit_code == 0) return absl::OkStatus();
    Require(!std::filesystem::exists(folder) || std::filesystem::is_empty(folder),
            "a failed backup has left files: " + backup.err);
    return absl::UnavailableError(backup.err);
  });
}

void CheckAndRestore(const std::string& backup, const std::string& data) {
  const support::Finished check = support::RunCli({"restore", backup, "--check"});
  Require(check.exit_code == 0, "a backup fails its check: " + check.err);
  const support::Finished restore = support::RunCli({"restore", backup, "--data", data});
  Require(restore.exit_code == 0, "a backup cannot be restored: " + restore.err);
}

// Starts an instance, which first handles what waits for the page.
Numbers CloseRestoredPage(const support::BrokerProcess& broker, const std::string& application,
                          const std::string& page) {
  const support::Process instance({support::ProgramPath("torture_service"), application},
                                  broker.process_options());
  const waybill::Client client =
      waybill::Client::Connect("Reader", {.broker = broker.address(), .connect_timeout = kStuckAfter})
          .value();
  const absl::StatusOr<Page> closed =
      waybill::Channel(client, application)
          .Call(LedgerMethods::kClose, EntryOf(page),
                {.delivery = waybill::Delivery::kPersistent, .timeout = kStuckAfter});
  Require(closed.ok(), "a restored broker gives no reply: " + closed.status().ToString());
  return {closed->numbers().begin(), closed->numbers().end()};
}

}  // namespace

size_t BackUpAndRestore(const Driver& driver, const Node& node, const std::string& ledger,
                        const std::string& page) {
  const support::ScratchFolder folder;
  const waybill::Address live_ledger = ledger + "@" + node.name();
  FillBacklog(driver, node, page);
  int handled_before = 0;
  const int sent = SendDuring(driver, live_ledger, page, [&] {
    RetryUntilOk("a page that stays empty", [&] {
      handled_before = static_cast<int>(driver.Request(live_ledger, LedgerMethods::kRead, page).size());
      return OkIf(handled_before > 0);
    });
    TakeBackup(driver, node, folder.PathOf("backup"));
  });
  ExpectSame(driver.Request(live_ledger, LedgerMethods::kClose, page), UpTo(sent));
  PurgeBacklog(driver, node);

  CheckAndRestore(folder.PathOf("backup"), folder.PathOf("data"));
  // Its configuration names no other node, so it stays apart from the cluster.
  const support::BrokerProcess restored(
      absl::Substitute("[broker]\nnode = '$0'\ndata = '$1'", node.name(), folder.PathOf("data")));
  restored.process().AwaitLine("was wiped or restored");
  ExpectSame(CloseRestoredPage(restored, "Unread", page), UpTo(kBacklog));
  const Numbers streamed = CloseRestoredPage(restored, ledger, page);
  const int count = static_cast<int>(streamed.size());
  Require(handled_before <= count && count <= sent,
          absl::StrCat("a backup has ", count, " entries, and not between ", handled_before, " and ", sent));
  return kBacklog + ExpectSame(streamed, UpTo(count));
}

}  // namespace torture
