// The services and the callers of `./dev cluster`. All use the default options, and the environment's broker.
//
//   cluster_workload serve pages|flows
//   cluster_workload call     calls until standard input ends, and prints the history that history.py reads
//   cluster_workload read     prints the pages that standard input names
#include <atomic>
#include <chrono>
#include <deque>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "pages.waybill.h"
#include "waybill/service_application.h"

namespace cluster_test {
namespace {

using namespace std::chrono_literals;

constexpr int kPageCallers = 4;
constexpr int kFlowCallers = 2;
constexpr int kNumbersOnPage = 200;
constexpr int kBurst = 4;
constexpr int kSignalledNumber = 3;

Entry EntryOf(const std::string& page, int64_t number) {
  Entry entry;
  entry.set_page(page);
  entry.set_number(number);
  return entry;
}

class PagesService final : public PagesSkeleton {
  absl::StatusOr<Position> Append(waybill::Context& context, const Entry& entry) override {
    Page& page = context.State<Page>();
    page.add_numbers(entry.number());
    Position position;
    position.set_position(page.numbers_size());
    return position;
  }

  absl::Status Tick(waybill::Context& context, const Entry& /*entry*/) override {
    context.State<Page>().add_numbers(absl::ToUnixMillis(context.scheduled_at().value()));
    return absl::OkStatus();
  }

  absl::StatusOr<Page> Read(waybill::Context& context, const Entry& /*entry*/) override {
    return context.State<Page>();
  }
};

class FlowsService final : public FlowsSkeleton {
  waybill::Task<Position> Fill(waybill::Workflow& flow, Entry entry) override {
    entry.set_number(1);
    absl::StatusOr<Position> position = co_await flow.Call("Pages", PagesMethods::kAppend, entry);
    if (!position.ok()) co_return position.status();
    const absl::Status slept = co_await flow.Sleep(absl::Milliseconds(300));
    if (!slept.ok()) co_return slept;
    entry.set_number(2);
    position = co_await flow.Call("Pages", PagesMethods::kAppend, entry);
    if (!position.ok()) co_return position.status();
    const absl::StatusOr<Entry> last = co_await flow.Signal(FlowsMethods::kFinish);
    if (!last.ok()) co_return last.status();
    co_return co_await flow.Call("Pages", PagesMethods::kAppend, *last);
  }
};

// Prints a line of the history, with the time of the steady clock in seconds.
void Record(const char* event, const Entry& entry, const std::string& detail = "") {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  std::cout << std::fixed << now.count() << ' ' << event << ' ' << entry.page() << ' ' << entry.number()
            << ' ' << absl::StrReplaceAll(detail, {{"\n", " "}}) << '\n'
            << std::flush;
}

void RecordResult(const Entry& entry, const absl::StatusOr<Position>& result) {
  if (result.ok()) return Record("ok", entry, absl::StrCat(result->position()));
  Record("error", entry, result.status().ToString());
}

// Several calls of one key are under way at once, so that they could overtake each other.
void AppendBurst(const PagesProxy& pages, const std::string& page, int first) {
  std::vector<std::pair<Entry, waybill::Call<Position>>> calls;
  for (int number = first; number < first + kBurst - 1; ++number) {
    const Entry entry = EntryOf(page, number);
    Record("start", entry);
    calls.emplace_back(entry, pages.async().Append(entry));
  }
  const Entry last = EntryOf(page, first + kBurst - 1);
  Record("start", last);
  RecordResult(last, pages.Append(last));
  for (const auto& [entry, call] : calls) RecordResult(entry, call.Result());
}

void CallPages(const waybill::Client& client, int caller, const std::atomic<bool>& stopping) {
  const PagesProxy pages(client, "Pages");
  for (int made = 0; !stopping; made += kBurst) {
    AppendBurst(pages, absl::StrCat("page-", caller, "-", made / kNumbersOnPage),
                (made % kNumbersOnPage) + 1);
    std::this_thread::sleep_for(500ms);
  }
}

// A run that has started needs its signal, even if a full disk refuses that for a while.
absl::Status Signal(const FlowsProxy& flows, const Entry& entry) {
  while (true) {
    absl::Status signalled = flows.async().Finish(entry).Accepted().status();
    if (!absl::IsResourceExhausted(signalled)) return signalled;
    std::this_thread::sleep_for(100ms);
  }
}

void CallFlows(const waybill::Client& client, int caller, const std::atomic<bool>& stopping) {
  const FlowsProxy flows(client, "Flows");
  for (int run = 0; !stopping; ++run) {
    const Entry entry = EntryOf(absl::StrCat("run-", caller, "-", run), kSignalledNumber);
    Record("start", entry);
    const waybill::Call<Position> call = flows.async().Fill(entry);
    const absl::Status accepted = call.Accepted().status();
    const absl::Status signalled = accepted.ok() ? Signal(flows, entry) : accepted;
    RecordResult(entry, signalled.ok() ? call.Result() : signalled);
    std::this_thread::sleep_for(500ms);
  }
}

void CallUntilInputEnds(const waybill::Client& client) {
  std::atomic<bool> stopping = false;
  std::deque<std::jthread> callers;
  for (int caller = 0; caller < kPageCallers; ++caller)
    callers.emplace_back([&, caller] { CallPages(client, caller, stopping); });
  for (int caller = 0; caller < kFlowCallers; ++caller)
    callers.emplace_back([&, caller] { CallFlows(client, caller, stopping); });
  for (std::string line; std::getline(std::cin, line);) continue;
  stopping = true;
}

int PrintPages(const waybill::Client& client) {
  const PagesProxy pages(client, "Pages");
  std::vector<std::pair<std::string, waybill::Call<Page>>> reads;
  for (std::string name; std::getline(std::cin, name);)
    reads.emplace_back(name, pages.async().Read(EntryOf(name, 0)));
  for (const auto& [name, read] : reads) {
    const absl::StatusOr<Page> page = read.Result();
    if (!page.ok()) {
      std::cerr << "cannot read " << name << ": " << page.status() << '\n';
      return 1;
    }
    std::cout << name << ' ' << absl::StrJoin(page->numbers(), " ") << '\n';
  }
  return 0;
}

int Main(int argc, char** argv) {
  const std::string mode = absl::StrJoin(argv + 1, argv + argc, " ");
  PagesService pages;
  FlowsService flows;
  if (mode == "serve pages") return waybill::ServiceApplication("Pages").Add(pages).Run(1, argv);
  if (mode == "serve flows") return waybill::ServiceApplication("Flows").Add(flows).Run(1, argv);
  if (mode != "call" && mode != "read") {
    std::cerr << "usage: cluster_workload serve pages | serve flows | call | read\n";
    return 2;
  }
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Caller");
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 1;
  }
  if (mode == "read") return PrintPages(*client);
  CallUntilInputEnds(*client);
  return 0;
}

}  // namespace
}  // namespace cluster_test

int main(int argc, char** argv) { return cluster_test::Main(argc, argv); }
