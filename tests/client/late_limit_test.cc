// A method gets a limit while it has a backlog.

#include <map>

#include "absl/strings/str_cat.h"
#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

class LateLimitTest : public ClientTest {
 protected:
  void LimitFile() { ConfigureDesk("methods { name: 'waybill.story.Desk/File' rate: '1/m' }"); }

  // Sends "0", "1" and so on, with the keys "k0", "k1" and so on in turn.
  void FileWithKeys(int count, int keys, CallOptions options = {}) {
    std::vector<Call<google::protobuf::Empty>> calls;
    for (int i = 0; i < count; ++i) {
      options.key = absl::StrCat("k", i % keys);
      calls.push_back(desk.async().File(NoteOf(std::to_string(i)), options));
    }
    for (auto& call : calls) Must(call.Result());
  }

  static void ExpectEachOnceInKeyOrder(const Texts& handled, int count, int keys) {
    std::map<int, int> next;
    for (const std::string& text : handled) {
      const int number = std::stoi(text);
      ASSERT_EQ(number / keys, next[number % keys]++) << text;
    }
    EXPECT_EQ(handled.size(), count);
  }
};

TEST_F(LateLimitTest, TheBacklogHoldsUpNoOtherMethod) {
  FileAll(Numbered(1500));
  const MessageId last = File("last");
  Must(desk.post().Order(NoteOf("order")));
  LimitFile();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "order"));
  EXPECT_THAT(Trace(last).waiting_for(), HasSubstr("rate = 1/m"));
  EXPECT_EQ(StatusOfDesk().messages(), 1500);
  EXPECT_THAT(HandledWithin(Minutes(1)), SizeIs(1));
}

TEST_F(LateLimitTest, TheBacklogsOfManyTenantsHoldUpNoOtherTenant) {
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : Numbered(1100))
    calls.push_back(desk.async().File(NoteOf(text), {.tenant = text}));
  for (auto& call : calls) Must(call.Result());
  Must(desk.post().Order(NoteOf("order"), {.tenant = "other"}));
  LimitFile();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "order"));
}

TEST_F(LateLimitTest, EachKeyKeepsItsOrderThroughARestart) {
  constexpr int kKeys = 1100;
  FileWithKeys(2 * kKeys, kKeys);
  Must(desk.post().Order(NoteOf(std::to_string((2 * kKeys) + 500), "k500")));
  Must(desk.post().Order(NoteOf("order", "other")));
  LimitFile();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "order"));

  Restart();
  Must(desk.post().Order(NoteOf(std::to_string((2 * kKeys) + 600), "k600"), {.priority = Priority::kUrgent}));
  Texts handled = Handled();
  EXPECT_THAT(handled, SizeIs(1));
  ConfigureDesk("");
  AwaitDrained();
  handled.insert(handled.begin(), "0");
  for (const std::string& text : Handled()) handled.push_back(text);
  ExpectEachOnceInKeyOrder(handled, (2 * kKeys) + 2, kKeys);
}

TEST_F(LateLimitTest, SoDoTransientMessages) {
  constexpr int kKeys = 1100;
  FileWithKeys(2 * kKeys, kKeys, {.delivery = Delivery::kTransient});
  Must(desk.post().Order(NoteOf("order")));
  LimitFile();
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("0", "order"));
  ConfigureDesk("");
  AwaitDrained();
  Texts handled = Handled();
  handled.insert(handled.begin(), "0");
  ExpectEachOnceInKeyOrder(handled, 2 * kKeys, kKeys);
}

}  // namespace
}  // namespace waybill::story
