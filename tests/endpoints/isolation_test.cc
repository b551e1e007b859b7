// Endpoints share a few threads, and still none can hold up another.

#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/endpoints/fixture.h"

namespace waybill::endpoints {
namespace {

using story::Must;
using ::testing::HasSubstr;

class IsolationTest : public EndpointTest {
 protected:
  void RestartWithSystemFaults() {
    ASSERT_EQ(broker_.Stop(), 0);
    const char* sanitizer_options = std::getenv("ASAN_OPTIONS");
    test_support::ProcessOptions options = broker_.process_options();
    options.environment["LD_PRELOAD"] = WAYBILL_SYSTEM_FAULTS;
    options.environment["ASAN_OPTIONS"] =
        absl::StrCat(sanitizer_options == nullptr ? "" : sanitizer_options, ":verify_asan_link_order=0");
    faulty_.emplace(std::vector<std::string>{test_support::ProgramPath("waybill"), "broker", "--listen",
                                             broker_.address(), "--http", broker_.http_address()},
                    options);
    ASSERT_TRUE(
        test_support::Eventually([&] { return client_.connected() && admin_.Ask(StatusRequest()).ok(); }));
  }

  void Add(const std::string& application, std::vector<std::string> flags) const {
    flags.insert(flags.begin(), {"app", "add", application});
    ASSERT_EQ(broker_.Cli(std::move(flags)).exit_code, 0);
  }

  std::string HookAt(const std::string& host) const {
    const std::string url = hook_.UrlWith("http");
    return "http://" + host + url.substr(url.rfind(':'));
  }

  static admin::Request StatusRequest() {
    admin::Request request;
    request.mutable_status();
    return request;
  }

  static ptrdiff_t ThreadsOf(const test_support::Process& process) {
    return std::distance(std::filesystem::directory_iterator(absl::StrCat("/proc/", process.pid(), "/task")),
                         {});
  }

  static ptrdiff_t CountLines(const test_support::Process& process, const std::string& text) {
    return std::ranges::count_if(test_support::Lines(process.err()),
                                 [&](const std::string& line) { return absl::StrContains(line, text); });
  }

  Server hook_{"webhook.py"};
  Server grpc_{"mail_server.py"};
  std::optional<test_support::Process> faulty_;
};

TEST_F(IsolationTest, ManyEndpointsAndRequestsTakeNoThreads) {
  hook_.Start();
  grpc_.Start();
  const ptrdiff_t before = ThreadsOf(broker_.process());
  std::string config = "[[application]]\nname = 'Shop'\n";
  for (int i = 0; i < 100; ++i) {
    absl::StrAppend(&config, "[[application]]\nname = 'A", i,
                    "'\nendpoint_options = { concurrency = 1024 }\n", "endpoint = '",
                    i % 2 == 0 ? hook_.UrlWith("http") : grpc_.UrlWith("grpc"), "'\n");
  }
  broker_.Reload(config);
  ASSERT_TRUE(test_support::Eventually([&] { return CountLines(broker_.process(), " is up") >= 100; }));
  for (int i = 0; i < 60; ++i) Must(client_.Send("A0", "hold"));
  hook_.process().AwaitLine("holding 60");
  EXPECT_EQ(Must(client_.Request("A2", "ok")), "did ok");
  // gRPC starts a few threads of its own as it needs them.
  EXPECT_LT(ThreadsOf(broker_.process()), before + 20);
  hook_.Release();
}

TEST_F(IsolationTest, StuckLookupsDelayOnlyTheirOwnEndpoints) {
  hook_.Start();
  RestartWithSystemFaults();
  AddApplication({"--endpoint", HookAt("mail.good.test")});
  AwaitInstances(1);
  Add("Unknown", {"--endpoint", HookAt("nowhere.test")});
  EXPECT_THAT(faulty_->AwaitLine("of Unknown is down"), HasSubstr("cannot resolve the host nowhere.test"));

  // More than the resolver has threads.
  for (const std::string application : {"One", "Two"}) {
    std::vector<std::string> flags;
    for (int i = 0; i < 16; ++i)
      flags.insert(flags.end(), {"--endpoint", HookAt(absl::StrCat(application, i, ".stuck.test"))});
    Add(application, flags);
  }
  ASSERT_TRUE(test_support::Eventually([&] {
    EXPECT_EQ(Must(client_.Request("Mail", "ok")), "did ok");
    return CountLines(*faulty_, ".stuck.test timed out") == 32;
  }));
  Add("Later", {"--endpoint", HookAt("mail.good.test")});
  faulty_->AwaitLine("of Later is up");

  faulty_->Signal(SIGTERM);
  EXPECT_EQ(faulty_->Wait(), 0);
}

TEST_F(IsolationTest, AnEndpointIsDownWhileNoThreadCanBeStarted) {
  hook_.Start();
  grpc_.Start();
  RestartWithSystemFaults();
  const std::string no_threads = broker_.folder().Write("no-threads", "");
  AddApplication({"--endpoint", HookAt("mail.good.test"), "--endpoint", grpc_.UrlWith("grpc")});
  ASSERT_TRUE(test_support::Eventually([&] { return CountLines(*faulty_, "cannot start a thread") == 2; }));
  std::filesystem::remove(no_threads);
  AwaitInstances(2);
}

TEST_F(IsolationTest, APipeIsNotReadAsASecret) {
  hook_.Start();
  const std::string pipe = broker_.folder().PathOf("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  AddApplication({"--endpoint", hook_.UrlWith("http"), "--endpoint-secret-file", pipe});
  EXPECT_THAT(broker_.process().AwaitLine("of Mail is down"), HasSubstr("not a regular file"));
}

TEST_F(IsolationTest, WhatASlowEndpointHasPrefetchedGoesToAnother) {
  Server other("webhook.py");
  hook_.Start();
  AddApplication({"--endpoint", hook_.UrlWith("http"), "--endpoint", other.UrlWith("http"),
                  "--endpoint-concurrency", "1", "--endpoint-timeout", "1h"});
  AwaitInstances(1);
  ASSERT_EQ(broker_.Cli({"queue", "pause", "Mail"}).exit_code, 0);
  for (int i = 0; i < 41; ++i) Must(client_.Send("Mail", i == 20 ? "hold" : "ok"));
  ASSERT_EQ(broker_.Cli({"queue", "resume", "Mail"}).exit_code, 0);
  hook_.process().AwaitLine("holding 1");
  other.Start();
  AwaitHandled(40);
  EXPECT_EQ(Status().retried(), 0);
  hook_.Release();
}

}  // namespace
}  // namespace waybill::endpoints
