// The samples and the starter project, run as their comments say.
#include <csignal>
#include <filesystem>

#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using test_support::RunToEnd;
using SamplesTest = BrokerTest;

TEST_F(SamplesTest, Mail) {
  EXPECT_THAT(RunProgram({"mail_client", "+15550100", "Shipped!"}), Prints("The broker has it on disk.\n"));
  EXPECT_THAT(RunProgram({"mail_client", "+15550101"}), Fails(1, "Mail"));

  const auto service = StartProgram({"mail_service"});
  service->AwaitLine("SMS from Shop to +15550100: Shipped!");
  EXPECT_EQ(RunProgram({"mail_client", "+15550101"}).exit_code, 0);
  service->AwaitLine("SMS from Shop to +15550101: Welcome!");
  EXPECT_THAT(RunProgram({"mail_client", "reception"}), Fails(1, "cannot receive texts"));
  EXPECT_THAT(Cli({"call", "Mail", "sample.Mail/Render", R"({"text": "7"})"}),
              Prints("{\"content\":\"Wzdd\"}\n"));
  service->Signal(SIGINT);
  EXPECT_EQ(service->Wait(), 0);
}

TEST_F(SamplesTest, Stock) {
  EXPECT_THAT(RunProgram({"stock_query", "bolts"}), Fails(1, "Stock"));
  const auto service = StartProgram({"stock_service"});
  service->AwaitLine("Answering");
  EXPECT_THAT(RunProgram({"stock_query", "bolts"}), Prints("1200 in stock\n"));
  EXPECT_THAT(RunProgram({"stock_query", "anvils"}), Fails(1, "we do not sell that"));
}

TEST_F(SamplesTest, Raw) {
  const Finished sent = RunProgram({"raw_send", "hello"});
  ASSERT_EQ(sent.exit_code, 0) << sent;
  EXPECT_THAT(RunProgram({"raw_receive"}), Prints("Sender says: hello\n"));
  EXPECT_EQ(StateOf(Lines(sent.out).at(0)), "handled");
}

TEST(DemoTest, TheCallArrivesAndNothingIsLeft) {
  const test_support::ScratchFolder folder;
  const Finished demo = RunToEnd({WAYBILL_SOURCE_DIR "/samples/demo.sh", ProgramPath("")}, {},
                                 {.environment = {{"TMPDIR", folder.path()}}});
  EXPECT_THAT(demo, Prints(HasSubstr("\nSMS from Shop to +15550100: Shipped!\n")));
  EXPECT_THAT(demo.err, IsEmpty());
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(DemoTest, FailsIfTheCallDoesNotArrive) {
  const test_support::ScratchFolder folder;
  for (const char* name : {"waybill", "mail_client"})
    std::filesystem::create_symlink(ProgramPath(name), folder.PathOf(name));
  std::filesystem::create_symlink("/bin/true", folder.PathOf("mail_service"));
  const Finished demo = RunToEnd({WAYBILL_SOURCE_DIR "/samples/demo.sh", folder.path()});
  EXPECT_EQ(demo.exit_code, 1);
  EXPECT_THAT(demo.err, HasSubstr("The demo failed while it waited for \"SMS"));
}

TEST_F(SamplesTest, TheStarterProjectBuildsAgainstTheInstalledPackageAndRuns) {
  const auto cmake = [&](std::vector<std::string> command) {
    command.insert(command.begin(), WAYBILL_CMAKE);
    const Process process(std::move(command), broker_.process_options());
    // A compiler on a busy machine may need longer than any other wait.
    EXPECT_TRUE(Eventually([&] { return !process.running(); }, 4 * test_support::kPatience));
    EXPECT_EQ(process.Wait(), 0) << process.out() << process.err();
  };
  const std::string prefix = broker_.folder().PathOf("installed");
  cmake({"--install", WAYBILL_BUILD_DIR, "--prefix", prefix});
  ASSERT_THAT(Cli({"new", "Hello/"}), Prints(HasSubstr("Hello/greeter.proto\n")));
  cmake({"-S", "Hello", "-B", "build", "-G", WAYBILL_CMAKE_GENERATOR, "-C", WAYBILL_TOOLCHAIN,
         "-Dwaybill_ROOT=" + prefix});
  cmake({"--build", "build"});

  const std::string caller = broker_.folder().PathOf("build/caller");
  EXPECT_EQ(RunToEnd({caller, "a test"}, {}, broker_.process_options()).out, "The note is on disk.\n");
  const Process service({broker_.folder().PathOf("build/service")}, broker_.process_options());
  service.AwaitLine("note from Visitor: a test was here");
  EXPECT_THAT(RunToEnd({caller}, {}, broker_.process_options()), Prints(HasSubstr("Hello, world!\n")));
}

}  // namespace
}  // namespace waybill::e2e_test
