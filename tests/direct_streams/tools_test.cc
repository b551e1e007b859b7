// A handler alone, and a caller alone.
#include "feed.waybill_mock.h"
#include "tests/direct_streams/fixture.h"
#include "waybill/testing/test_context.h"
#include "waybill/testing/test_stream.h"

namespace waybill::stream_test {
namespace {

using ::testing::Property;
using ::testing::Return;

auto HasNumber(int64_t number) { return Property(&Item::number, number); }

static_assert(FeedMethods::kDiscard.delivery == Delivery::kDirect, "even with an empty reply");

TEST(TestStreamTest, FeedsAHandlerAndKeepsItsReplies) {
  testing::TestContext context;
  testing::TestStream<Item, Item> stream({ItemOf(4), ItemOf(5)});
  EXPECT_THAT(FeedService().Chat(context, stream.reader(), stream.writer()), IsOk());
  EXPECT_THAT(stream.replies(), ElementsAre(HasNumber(4), HasNumber(5)));
}

TEST(TestStreamTest, CancelsAHandler) {
  testing::TestContext context;
  testing::TestStream<Item, Item> download;
  download.CancelAfter(2);
  EXPECT_THAT(FeedService().Download(context, ItemOf(9), download.writer()), Fails(kCancelled, ""));
  EXPECT_THAT(download.replies(), ElementsAre(HasNumber(1), HasNumber(2)));

  testing::TestStream<Item, Item> upload({ItemOf(4), ItemOf(5)});
  upload.CancelAfter(1);
  EXPECT_THAT(FeedService().Upload(context, upload.reader()), Fails(kCancelled, ""));
}

TEST(FakeStreamTest, GivesItsRepliesAndThenItsStatus) {
  const feed::MockFeedProxy mock;
  const FakeStream<Item, Item> fake({ItemOf(1), ItemOf(2)}, absl::UnavailableError("cut off"));
  EXPECT_CALL(mock, Download(HasNumber(2), ::testing::_)).WillOnce(Return(fake.AsReplyStream()));
  const ReplyStream<Item> replies = static_cast<const FeedProxy&>(mock).Download(ItemOf(2));
  EXPECT_EQ(ReadAll(replies), OneTo(2));
  EXPECT_THAT(replies.Finish(), Fails(kUnavailable, "cut off"));
}

TEST(FakeStreamTest, KeepsWhatTheCallerDoes) {
  const feed::MockFeedProxy mock;
  const FeedProxy& proxy = mock;
  const FakeStream<Item, Item> upload({ItemOf(7)});
  const FakeStream<Item, Item> chat({ItemOf(1), ItemOf(2)});
  EXPECT_CALL(mock, Upload).WillOnce(Return(upload.AsRequestStream()));
  EXPECT_CALL(mock, Chat).WillOnce(Return(chat.AsTwoWayStream()));

  const RequestStream<Item, Item> requests = proxy.Upload();
  Must(requests.Write(ItemOf(3)));
  EXPECT_EQ(Must(requests.Finish()).number(), 7);
  EXPECT_THAT(upload.requests(), ElementsAre(HasNumber(3)));
  EXPECT_TRUE(upload.writes_closed());

  const TwoWayStream<Item, Item> open = OpenChat(proxy);
  open.Cancel();
  EXPECT_THAT(open.Finish(), Fails(kCancelled, ""));
  EXPECT_TRUE(chat.cancelled());
}

}  // namespace
}  // namespace waybill::stream_test
