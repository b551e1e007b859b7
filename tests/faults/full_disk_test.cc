// A broker that is filled to its watermark restarts and drains on its own disk.

#include <cstring>
#include <filesystem>
#include <list>
#include <random>

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

// Each case is a word for what happens to the messages, and whether they have keys.
class FullDiskTest : public ::testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  static constexpr size_t kPayloadBytes = 32 * kKiB;
  static constexpr size_t kKeys = 4;

  // A process keeps a tmpfs mounted in a namespace of its own, and the broker reaches it through /proc.
  void SetUp() override {
    std::filesystem::create_directory(folder_.PathOf("disk"));
    mount_.emplace(Texts{"/usr/bin/env", "unshare", "--map-root-user", "--mount", "sh", "-c",
                         "mount -t tmpfs -o size=48m tmpfs disk && echo mounted && exec cat"},
                   test_support::ProcessOptions{.directory = folder_.path()});
    ASSERT_TRUE(Eventually([&] { return !mount_->out().empty() || !mount_->running(); }));
    if (!mount_->running()) GTEST_SKIP() << "cannot mount a tmpfs in a namespace: " << mount_->err();
    broker_.emplace(absl::StrCat("broker.data = '/proc/", mount_->pid(), "/cwd/disk/data'", R"(
      broker.disk_reserve = "16MiB"
      broker.max_message_size = "1MiB"
      broker.cache_size = "2MiB"
      [[application]]
      name = "Orders"
      subscribe = "orders"
      retry = { first = "1ms", max = "1ms" }
      [[application]]
      name = "Audit"
      subscribe = "orders")"));
    ASSERT_LE(Operator(broker_->address()).Status().disk_free_bytes(), 48 * kMiB);
  }

  static bool Is(std::string_view word) { return std::get<0>(GetParam()) == word; }
  static std::string KeyOf(size_t number) {
    return std::get<1>(GetParam()) ? absl::StrCat("k", number % kKeys) : "";
  }

  // Sends until the broker refuses, and gives the numbers of the accepted messages.
  Texts Fill() {
    const Client shop = Connect(broker_->address(), "Shop");
    Texts accepted;
    for (size_t sent = 0; sent == accepted.size();) {
      std::vector<std::pair<size_t, Call<std::string>>> calls;
      for (; calls.size() < 16; ++sent) {
        const RawCall call{
            .payload = PayloadOf(sent), .wants_result = Is("Replies"), .topic = Is("Events") ? "orders" : ""};
        calls.emplace_back(sent, shop.Start("Orders", call, {.key = KeyOf(sent)}));
      }
      for (const auto& [number, call] : calls) {
        const absl::StatusOr<MessageId> id = call.Accepted(kPatience);
        if (id.ok()) accepted.push_back(absl::StrCat(number));
        EXPECT_THAT(id, ::testing::AnyOf(IsOk(), Fails(kResourceExhausted, "disk")));
      }
    }
    return accepted;
  }

  static absl::StatusOr<std::string> Handle(Context& context, const std::string& payload) {
    if (Is("Fails")) return absl::InvalidArgumentError("it is wrong");
    if (Is("Retries") && context.attempt() == 1) return absl::UnavailableError("not yet");
    return payload.substr(0, Is("Replies") ? payload.size() / 4 : 0);
  }

  // Each key's numbers in the order of their delivery, without repeats in a row.
  static std::map<std::string, Texts> ByKey(const Texts& numbers) {
    std::map<std::string, Texts> by_key;
    for (const std::string& number : numbers) {
      const std::string key = KeyOf(std::stoul(number));
      Texts& list = by_key[key.empty() ? number : key];
      if (list.empty() || list.back() != number) list.push_back(number);
    }
    return by_key;
  }

  void KillAndStart() {
    EXPECT_THAT(broker_->process().err(), ::testing::Not(HasSubstr("has failed")));
    broker_->Kill();
    broker_->Start();
  }

 private:
  // It does not compress.
  std::string PayloadOf(size_t number) {
    std::string payload(kPayloadBytes, '\0');
    for (size_t at = 0; at < payload.size(); at += sizeof(uint64_t)) {
      const uint64_t bits = random_();
      std::memcpy(&payload[at], &bits, sizeof(bits));
    }
    return absl::StrCat(number, " ", payload);
  }

  std::mt19937_64 random_;
  test_support::ScratchFolder folder_;
  std::optional<test_support::Process> mount_;

 protected:
  std::optional<BrokerProcess> broker_;
};

TEST_P(FullDiskTest, ItRestartsDrainsAndAcceptsAgain) {
  const Texts accepted = Fill();
  ASSERT_GT(accepted.size() * kPayloadBytes, 4 * kMiB);
  KillAndStart();
  for (const char* name : {"Orders", "Audit"}) {
    const Worker worker(broker_->address(), name, Handle, {.concurrency = kKeys});
    Operator(broker_->address()).AwaitMessages(name, 0);
    const bool has_copies = name == std::string_view("Orders") || Is("Events");
    EXPECT_TRUE(ByKey(worker.Await(0)) == ByKey(has_copies ? accepted : Texts())) << name;
  }

  KillAndStart();
  EXPECT_EQ(Must(Operator(broker_->address()).Ask("drop_dead {}")).affected(),
            Is("Fails") ? accepted.size() : 0);
  const Client shop = Connect(broker_->address(), "Shop");
  EXPECT_TRUE(Eventually([&] { return shop.Send("Orders", std::string(kMiB, 'x')).ok(); }));
}

INSTANTIATE_TEST_SUITE_P(
    Cases, FullDiskTest,
    ::testing::Combine(::testing::Values("Succeeds", "Retries", "Fails", "Replies", "Events"),
                       ::testing::Bool()),
    [](const auto& test) { return std::get<0>(test.param) + (std::get<1>(test.param) ? "Keyed" : ""); });

}  // namespace
}  // namespace waybill::faults
