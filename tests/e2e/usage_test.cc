// The commands that need no broker, and wrong usage of those that do.
#include <filesystem>

#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

using test_support::ScratchFolder;

// The names under "Commands:" in a help text.
std::vector<std::string> CommandsIn(const std::string& help) {
  std::vector<std::string> names;
  bool inside = false;
  for (const std::string& line : Lines(help)) {
    if (inside && line.starts_with("  ")) names.push_back(line.substr(2, line.find(' ', 2) - 2));
    inside = line == "Commands:" || (inside && !line.empty());
  }
  return names;
}

// Gives how many commands it checked.
int ExpectHelpWithExamples(const std::vector<std::string>& command) {
  std::vector<std::string> arguments = command;
  arguments.emplace_back("--help");
  const Finished help = RunCli(arguments);
  EXPECT_THAT(help, Prints(HasSubstr("Examples:\n  waybill ")));
  int checked = 1;
  for (const std::string& name : CommandsIn(help.out)) {
    arguments.back() = name;
    checked += ExpectHelpWithExamples(arguments);
  }
  return checked;
}

TEST(UsageTest, EveryCommandHasHelpWithExamples) { EXPECT_GE(ExpectHelpWithExamples({}), 44); }

TEST(UsageTest, TellsItsVersion) {
  EXPECT_THAT(RunCli({"--version"}), Prints(ContainsRegex("^waybill [0-9]+\\.[0-9]+\\.[0-9]+\n$")));
}

TEST(UsageTest, NamesTheNearestCommandOrFlag) {
  EXPECT_THAT(RunCli({"recieve", "Inbox"}), Fails(2, R"(did you mean "receive"?)"));
  EXPECT_THAT(RunCli({"dead", "retyr"}), Fails(2, R"(did you mean "retry"?)"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--dealy", "5s"}), Fails(2, R"(did you mean "--delay"?)"));
}

TEST(UsageTest, SaysWhatIsMissingOrTooMuch) {
  EXPECT_THAT(RunCli({}), Fails(2, "name a command: broker, gen"));
  EXPECT_THAT(RunCli({"queue"}), Fails(2, "name a command: peek, purge, pause, resume"));
  EXPECT_THAT(RunCli({"queue", "peek"}),
              Fails(2, "APP is required\nwaybill: see: waybill queue peek --help"));
  EXPECT_THAT(RunCli({"send", "Inbox", "two", "words"}), Fails(2, R"(unexpected argument "words")"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--key", "a", "--key", "b"}), Fails(2, "--key"));
}

TEST(UsageTest, RefusesBadValuesBeforeItConnects) {
  EXPECT_THAT(RunCli({"send", "In box", "hi"}), Fails(2, R"("In box")"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--delay", "soon"}), Fails(2, "--delay: "));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--at", "01/02/2030"}), Fails(2, "--at: "));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--delivery", "fast"}),
              Fails(2, "persistent, transient or direct"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--header", "colour"}), Fails(2, "NAME=VALUE"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--idempotency-key", ""}), Fails(2, "empty"));
  EXPECT_THAT(RunCli({"status", "--broker", "127.0.0.1"}), Fails(2, "--broker: "));
  EXPECT_THAT(RunCli({"call", "Mail", "SendSms"}), Fails(2, "package.Service/Method"));
  EXPECT_THAT(RunCli({"dead", "list", "--reason", "old"}), Fails(2, "is not exhausted, failed"));
  EXPECT_THAT(RunCli({"trace", "17"}), Fails(2, "ID: "));
  EXPECT_THAT(RunCli({"receive", "Inbox", "--count", "0"}), Fails(2, "--count: "));
  EXPECT_THAT(RunCli({"receive", "Inbox", "--idle", "0"}), Fails(2, "--idle 0"));
  EXPECT_THAT(RunCli({"bench", "--size", "1GiB"}), Fails(2, "at most"));
}

TEST(UsageTest, RefusesFlagsThatContradictEachOther) {
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--lines"}), Fails(2, "not both"));
  EXPECT_THAT(RunCli({"send", "Inbox", "hi", "--delay", "1s", "--at", "2030-01-31"}), Fails(2, "not both"));
  EXPECT_THAT(RunCli({"receive", "Inbox", "--reply", "ok", "--reject"}), Fails(2, "not both"));
  EXPECT_THAT(RunCli({"call", "Mail", "a.B/C", "--no-wait", "--delivery", "direct"}), Fails(2, "--no-wait"));
  EXPECT_THAT(RunCli({"dead", "drop", "Mail", "--all"}), Fails(2, "--all"));
  EXPECT_THAT(RunCli({"gen", "--out", "out"}), Fails(2, "either"));
}

TEST(UsageTest, AnAbsentBrokerIsACertainFailure) {
  const Finished sent = RunCli({"send", "Inbox", "hi", "--timeout", "1s"});
  EXPECT_THAT(sent, Fails(1, "a broker at 127.0.0.1:"));
  EXPECT_THAT(Lines(sent.err), SizeIs(2));
}

TEST(GenTest, WritesTheFilesWithEveryMethod) {
  const ScratchFolder folder;
  const Finished run = RunCli({"gen", kWorkerProto, "--out", folder.path(), "--mocks"});
  EXPECT_THAT(run, Prints(HasSubstr(folder.PathOf("worker.pb.cc\n"))));
  EXPECT_THAT(folder.Read("worker.waybill.h"), HasSubstr(" Watch("));
  EXPECT_THAT(folder.Read("worker.waybill.h"), HasSubstr("class WorkerProxy"));
  EXPECT_THAT(folder.Read("worker.waybill_mock.h"), HasSubstr("class MockWorkerProxy"));
}

TEST(GenTest, FindsImportsInEachFolderGiven) {
  const ScratchFolder folder;
  folder.Write("one/a.proto", "syntax = 'proto3'; message A {}");
  folder.Write("two/b.proto", "syntax = 'proto3'; message B {}");
  const std::string main = folder.Write(
      "main.proto",
      "syntax = 'proto3'; import 'a.proto'; import 'b.proto'; service S { rpc M(A) returns (B); }");
  const Finished run = RunCli({"gen", "-I", folder.PathOf("one"), "-I" + folder.PathOf("two"), main, "--out",
                               folder.PathOf("out"), "--json"});
  ASSERT_THAT(run, Prints(Not(IsEmpty())));
  EXPECT_THAT(JsonAt(run.out, "files"), HasSubstr("out/main.waybill.cc"));
}

TEST(GenTest, ListsEachFaultOnALineAndWritesNothing) {
  const ScratchFolder folder;
  const std::string bad =
      folder.Write("bad.proto", "syntax = 'proto3';\nmessage M {\n  X x = 1;\n  Y y = 2;\n}\n");
  const Finished run = RunCli({"gen", bad, "--out", folder.PathOf("out")});
  EXPECT_THAT(run, Fails(1, "bad.proto"));
  EXPECT_THAT(Lines(run.err), ElementsAre(HasSubstr("bad.proto:3:"), HasSubstr("bad.proto:4:")));
  EXPECT_FALSE(std::filesystem::exists(folder.PathOf("out")));
}

TEST(NewTest, OverwritesNothing) {
  const ScratchFolder folder;
  folder.Write("Hello/service.cc", "mine");
  EXPECT_THAT(RunCli({"new", folder.PathOf("Hello")}), Fails(1, "is not empty"));
  EXPECT_EQ(folder.Read("Hello/service.cc"), "mine");
}

TEST(NewTest, RefusesANameThatWouldBeCode) {
  EXPECT_THAT(RunCli({"new", "a\")"}), Fails(2, "bad project name"));
}

TEST(CompletionTest, BashCompletesCommandsAndFlags) {
  const auto complete = [](const std::string& words) {
    const std::string script = WAYBILL_SOURCE_DIR "/packaging/waybill.bash";
    return test_support::RunToEnd(
        {"/bin/bash", "-c",
         R"(source "$1"; COMP_WORDS=(waybill $3); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _waybill "$2"; echo "${COMPREPLY[*]}")",
         "bash", script, ProgramPath("waybill"), words});
  };
  EXPECT_THAT(complete("ben"), Prints("bench\n"));
  EXPECT_THAT(complete("queue p"), Prints("peek purge pause\n"));
  EXPECT_THAT(complete("send Inbox --del"), Prints("--delivery --delay\n"));
  EXPECT_THAT(complete("broker --config way"), Prints("\n"));
}

}  // namespace
}  // namespace waybill::e2e_test
