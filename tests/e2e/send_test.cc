// `waybill send` and `waybill receive`.
#include <csignal>

#include "absl/strings/str_cat.h"
#include "tests/e2e/fixture.h"

namespace waybill::e2e_test {
namespace {

class SendTest : public BrokerTest {
 protected:
  SendTest() : BrokerTest("[broker]\nmax_message_size = '1KiB'\n") {}

  // Takes all that the queue holds.
  std::string Drain() const {
    const uint64_t count = StatusOf("Inbox").messages();
    return count == 0 ? "" : Cli({"receive", "Inbox", "--count", std::to_string(count)}).out;
  }
};

TEST_F(SendTest, AMessageWaitsAndIsAcknowledged) {
  const std::string id = CliLine({"send", "Inbox", "status"});
  CliLine({"send", "Inbox", "--", "--second"});
  EXPECT_THAT(Cli({"receive", "Inbox", "--count", "1"}), Prints("status\n"));
  EXPECT_EQ(StateOf(id), "handled");
  EXPECT_EQ(Drain(), "--second\n");
  EXPECT_THAT(Cli({"receive", "Inbox", "--idle", "100ms"}), Prints(""));
}

TEST_F(SendTest, StandardInputArrivesByteForByte) {
  const std::string bytes("\xEF\xBB\xBF\0\xFF\x1B\r\n", 8);
  CliLine({"send", "Inbox"}, bytes);
  CliLine({"send", "Inbox", ""});
  EXPECT_EQ(Drain(), bytes + "\n\n");
}

TEST_F(SendTest, JsonShowsTheEnvelope) {
  const std::string sent = CliLine({"send", "Inbox", "\xFF\xFE", "--json", "--as", "Shop", "--key", "k\xFF",
                                    "--header", "colour=a=\"b\"\n", "--delivery", "transient"});
  const std::string got = CliLine({"receive", "Inbox", "--count", "1", "--json"});
  EXPECT_EQ(JsonAt(got, "id"), JsonAt(sent, "id"));
  EXPECT_EQ(JsonAt(got, "source"), "Shop");
  EXPECT_EQ(JsonAt(got, "delivery"), "transient");
  EXPECT_EQ(JsonAt(got, "key_base64"), "a/8=");
  EXPECT_EQ(JsonAt(got, "headers.0.value"), "a=\"b\"\n");
  EXPECT_EQ(JsonAt(got, "payload_base64"), "//4=");
  EXPECT_THAT(JsonAt(got, "accepted_at"), ContainsRegex("^20..-..-..T..:..:..\\....Z$"));
}

TEST_F(SendTest, LinesGetTheirIdsInInputOrder) {
  constexpr int kLines = 20'000;
  std::string input;
  for (int i = 0; i < kLines; ++i) absl::StrAppend(&input, "line ", i, "\n");
  const Finished sent = Cli({"send", "Inbox", "--lines"}, input);
  ASSERT_EQ(sent.exit_code, 0) << sent.err;
  const std::vector<std::string> ids = Lines(sent.out);
  const std::vector<std::string> got =
      Lines(Cli({"receive", "Inbox", "--json", "--count", absl::StrCat(kLines)}).out);
  ASSERT_EQ(ids.size(), kLines);
  ASSERT_EQ(got.size(), kLines);
  for (int i = 0; i < kLines; ++i) {
    ASSERT_THAT(got[i], AllOf(HasSubstr("\"" + ids[i] + "\""), HasSubstr(absl::StrCat("\"line ", i, "\""))));
  }
}

TEST_F(SendTest, LinesAreReadAsPeopleSaveThem) {
  for (const char* input :
       {"a\n b\nc\n", "a\n b\nc", "\uFEFFa\r\n b\r\nc\r\n", "a\r b\rc\r", "\n\r\na\n \t\n b\n\nc\n\n"}) {
    EXPECT_THAT(Lines(Cli({"send", "Inbox", "--lines"}, input).out), SizeIs(3));
    EXPECT_EQ(Drain(), "a\n b\nc\n");
  }
  EXPECT_THAT(Cli({"send", "Inbox", "--lines"}, ""), Prints(""));
  EXPECT_THAT(Cli({"send", "Inbox", "--lines"}, std::string("\xFF\xFEx\0\n\0", 6)), Fails(1, "UTF-16"));
  EXPECT_EQ(Drain(), "");
}

TEST_F(SendTest, IdsComeWhileTheInputIsStillOpen) {
  const auto sender = StartProgram({"waybill", "send", "Inbox", "--lines", "--json"});
  sender->Write("one\r");
  sender->AwaitLine(R"("line":1,)");
  sender->Write("\ntwo\r\nthr");
  sender->AwaitLine(R"("line":2,)");
  sender->Write("ee");
  sender->CloseInput();
  EXPECT_EQ(sender->Wait(), 0);
  EXPECT_EQ(Drain(), "one\ntwo\nthree\n");
}

TEST_F(SendTest, LinesDoNotWaitForEachOther) {
  const auto sender =
      StartProgram({"waybill", "send", "Inbox", "--lines", "--request", "--delivery", "persistent"});
  sender->Write("a\nb\nc\n");
  sender->CloseInput();
  ASSERT_TRUE(Eventually([&] { return StatusOf("Inbox").messages() == 3; }));
  EXPECT_THAT(Cli({"receive", "Inbox", "--count", "3", "--reply", "ok"}), Prints("a\nb\nc\n"));
  EXPECT_EQ(sender->Wait(), 0);
  EXPECT_EQ(sender->out(), "ok\nok\nok\n");
}

TEST_F(SendTest, AFileSentAgainWithItsIdempotencyKeyStoresOnlyNewLines) {
  const std::vector<std::string> send{"send", "Inbox", "--lines", "--idempotency-key", "march"};
  const std::vector<std::string> first = Lines(Cli(send, "a\na\n").out);
  ASSERT_THAT(first, SizeIs(2));
  EXPECT_THAT(Lines(Cli(send, "a\na\nb\n").out), ElementsAre(first[0], first[1], Not(IsEmpty())));
  EXPECT_THAT(Cli({"send", "Inbox", "other", "--idempotency-key", "march:2"}), Fails(1, "ALREADY_EXISTS"));
  EXPECT_EQ(Drain(), "a\na\nb\n");
}

TEST_F(SendTest, AMessageOverTheLimitIsRefusedAndNoLinePassesIt) {
  const std::string large(1025, 'x');
  EXPECT_THAT(Cli({"send", "Inbox", large}), Fails(1, "1024"));

  const Finished sent = Cli({"send", "Inbox", "--lines"}, "a\n" + large + "\nc\n");
  EXPECT_EQ(sent.exit_code, 1);
  EXPECT_THAT(Lines(sent.out), SizeIs(1));
  EXPECT_THAT(sent.err, AllOf(HasSubstr("line 2: "), HasSubstr("nothing after line 2 was sent")));
  EXPECT_EQ(Drain(), "a\n");
}

TEST_F(SendTest, AFullQueueNamesTheLinesThatItRefused) {
  CliLine({"app", "add", "Inbox", "--max-messages", "2"});
  const Finished sent = Cli({"send", "Inbox", "--lines"}, "a\nb\nc\nd\ne\n");
  EXPECT_EQ(sent.exit_code, 1);
  EXPECT_THAT(Lines(sent.out), SizeIs(2));
  EXPECT_THAT(sent.err, HasSubstr("lines 3 to 5: RESOURCE_EXHAUSTED"));
  EXPECT_EQ(Drain(), "a\nb\n");
}

TEST_F(SendTest, ALineThatTheBrokerDoesNotConfirmHasAnUnknownOutcome) {
  const auto sender = StartProgram({"waybill", "send", "Inbox", "--lines", "--timeout", "3s"});
  sender->Write("confirmed\n");
  sender->AwaitLine("local.");
  broker_.Kill();
  sender->Write("unconfirmed\n");
  EXPECT_EQ(sender->Wait(), 3);
  EXPECT_THAT(sender->err(), ContainsRegex("line 2: .*outcome unknown"));
}

TEST_F(SendTest, ARequestGetsItsReplyOrFailsAtOnce) {
  CliLine({"app", "add", "Stock"});
  EXPECT_THAT(Cli({"send", "Stock", "bolts", "--request"}), Fails(1, "UNAVAILABLE"));

  const auto receiver = StartProgram({"waybill", "receive", "Stock", "--reply", "12\x1B[2J"});
  ASSERT_TRUE(Eventually([&] { return StatusOf("Stock").instances() == 1; }));
  EXPECT_THAT(Cli({"send", "Stock", "bolts", "--request"}), Prints("12\\x1b[2J\n"));
  EXPECT_EQ(JsonAt(CliLine({"send", "Stock", "nuts", "--request", "--json"}), "reply_text"), "12\x1B[2J");
  receiver->Signal(SIGTERM);
  EXPECT_EQ(receiver->Wait(), 0);
  EXPECT_EQ(receiver->out(), "bolts\nnuts\n");
}

TEST_F(SendTest, ARejectedMessageComesAgain) {
  CliLine({"app", "add", "Inbox", "--retry-first", "1ms"});
  CliLine({"send", "Inbox", "again"});
  EXPECT_THAT(Cli({"receive", "Inbox", "--count", "1", "--reject"}), Prints("again\n"));
  EXPECT_EQ(JsonAt(CliLine({"receive", "Inbox", "--count", "1", "--json"}), "attempt"), "2");
}

TEST_F(SendTest, AMessageThatCannotBePrintedIsNotAcknowledged) {
  CliLine({"send", "Inbox", "precious"});
  const Finished run = test_support::RunToEnd(
      {"/bin/sh", "-c", R"(exec "$0" receive Inbox >/dev/full)", ProgramPath("waybill")}, {},
      broker_.process_options());
  EXPECT_THAT(run, Fails(1, "cannot write to standard output"));
  EXPECT_EQ(Drain(), "precious\n");
}

TEST_F(SendTest, AReceiverSaysSoIfItsAcknowledgementsAreInDoubt) {
  CliLine({"send", "Inbox", "first"});
  const auto receiver = StartProgram({"waybill", "receive", "Inbox", "--timeout", "1s"});
  receiver->AwaitLine("first");
  broker_.Kill();
  receiver->Signal(SIGINT);
  EXPECT_EQ(receiver->Wait(), 3);
  EXPECT_THAT(receiver->err(), HasSubstr("may be delivered again"));
}

}  // namespace
}  // namespace waybill::e2e_test
