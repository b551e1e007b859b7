#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <future>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "feed.waybill.h"
#include "tests/client/matchers.h"
#include "tests/support/eventually.h"
#include "waybill/testing/test_broker.h"

namespace waybill::stream_test {

using enum absl::StatusCode;
using feed::FeedMethods;
using feed::FeedProxy;
using feed::Item;
using story::Fails;
using story::FailsHaving;
using story::IsOk;
using story::IsRefused;
using story::Must;
using test_support::Eventually;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using Numbers = std::vector<int64_t>;
using Reader = StreamReader<Item>;
using Writer = StreamWriter<Item>;

inline Item ItemOf(int64_t number, size_t bytes = 0) {
  Item item;
  item.set_number(number);
  item.set_data(std::string(bytes, 'x'));
  return item;
}

inline Numbers OneTo(int64_t last) {
  Numbers numbers(last);
  std::iota(numbers.begin(), numbers.end(), 1);
  return numbers;
}

template <typename Stream>
Numbers ReadAll(Stream& stream) {
  Numbers numbers;
  while (const std::optional<Item> item = stream.Read()) numbers.push_back(item->number());
  return numbers;
}

// By default Download counts up to its request's number, with its data. Upload adds up, and Chat repeats.
class FeedService final : public feed::FeedSkeleton {
 public:
  absl::Status Download(Context& context, const Item& request, Writer& replies) override {
    if (download) return download(context, replies);
    Item item = request;
    for (int64_t number = 1; number <= request.number(); ++number, ++written) {
      item.set_number(number);
      if (absl::Status status = replies.Write(item); !status.ok()) return NoteFailure(status);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Item> Upload(Context& context, Reader& requests) override {
    if (upload) return upload(context, requests);
    int64_t sum = 0;
    for (; const std::optional<Item> item = requests.Read(); ++read) sum += item->number();
    if (!requests.status().ok()) return NoteFailure(requests.status());
    return ItemOf(sum);
  }

  absl::Status Chat(Context& /*context*/, Reader& requests, Writer& replies) override {
    while (const std::optional<Item> item = requests.Read()) replies.Write(*item).IgnoreError();
    return requests.status().ok() ? absl::OkStatus() : NoteFailure(requests.status());
  }

  absl::StatusOr<Item> Echo(Context& /*context*/, const Item& request) override { return request; }

  std::function<absl::Status(Context&, Writer&)> download;
  std::function<absl::StatusOr<Item>(Context&, Reader&)> upload;
  std::atomic<int64_t> written = 0;
  std::atomic<int64_t> read = 0;
  // How many handlers were told that their stream had failed.
  std::atomic<int> failed = 0;

 private:
  absl::Status NoteFailure(const absl::Status& status) {
    ++failed;
    return status;
  }
};

// A running instance of the application Feed.
struct FeedInstance {
  explicit FeedInstance(ClientOptions options) : application("Feed", std::move(options)) {
    Must(application.Add(service).Start());
  }
  ~FeedInstance() { application.Shutdown(absl::ZeroDuration()).IgnoreError(); }

  FeedService service;
  ServiceApplication application;
};

inline admin::ApplicationStatus StatusOfFeed(const testing::TestBroker& broker) {
  admin::Request request;
  request.mutable_status();
  const admin::Response response = Must(broker.admin().Ask(request));
  for (const admin::ApplicationStatus& status : response.status().applications()) {
    if (status.settings().name() == "Feed") return status;
  }
  return {};
}

// Starts a two-way call, and returns once its handler runs.
inline TwoWayStream<Item, Item> OpenChat(const FeedProxy& proxy, const CallOptions& options = {}) {
  TwoWayStream<Item, Item> chat = proxy.Chat(options);
  Must(chat.Write(ItemOf(1)));
  if (!chat.Read()) Must(chat.Finish());
  return chat;
}

class StreamTest : public ::testing::Test {
 protected:
  explicit StreamTest(const testing::TestBrokerOptions& options = {}) : broker_(options) {}

  testing::TestBroker broker_;
  FeedInstance instance_{broker_.client_options()};
  FeedService& service_ = instance_.service;
  const Client client_ = broker_.Connect("Viewer");
  const FeedProxy feed_{client_, "Feed"};
};

}  // namespace waybill::stream_test
