// Addresses, ids, errors and frames.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"
#include "waybill/wire_id.h"

namespace waybill::wire {
namespace {

using ::testing::ElementsAre;

TEST(AddressTest, HasAnApplicationAndPerhapsANode) {
  const Address far("Mail.v2@shop-7");
  EXPECT_EQ(far.Check(), absl::OkStatus());
  EXPECT_EQ(far.application(), "Mail.v2");
  EXPECT_EQ(far.node(), "shop-7");
  EXPECT_EQ(Address("Mail").node(), "");
  EXPECT_EQ(Address(std::string(64, 'a')).Check(), absl::OkStatus());
}

TEST(AddressTest, AMalformedOneIsRefused) {
  for (const std::string& text : std::vector<std::string>{"",
                                                          "@hub",
                                                          "Mail@",
                                                          "a@b@c",
                                                          "-Mail",
                                                          ".Mail",
                                                          "Mail ",
                                                          "Mäil",
                                                          {"a\0b", 3},
                                                          std::string(65, 'a')}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Address(text).Check())) << Quoted(text);
  }
}

TEST(NamesTest, AnyBytesAreQuotedAsOneShortLine) {
  EXPECT_EQ(Quoted("a\n\"\xff"), R"("a\n\"\xff")");
  EXPECT_EQ(Quoted(std::string(5000, 'x')), '"' + std::string(100, 'x') + "...\"");
}

TEST(NamesTest, OnlyANearNameIsSuggested) {
  EXPECT_EQ(DidYouMean("mial", {"Stock", "Mail"}), "; did you mean \"Mail\"?");
  EXPECT_EQ(DidYouMean("Billing", {"Stock", "Mail"}), "");
}

TEST(MessageIdTest, ReadsWhatItWritesAlsoForANodeWithDots) {
  const MessageId id("eu.hub.1", 0xab, UINT64_MAX);
  EXPECT_EQ(id.ToString(), "eu.hub.1.00000000000000ab.18446744073709551615");
  EXPECT_EQ(MessageId::Parse(id.ToString()).value(), id);
  EXPECT_EQ(FromWire(ToWire(id)), id);
}

TEST(MessageIdTest, ReadsOneAsItIsPasted) {
  EXPECT_EQ(MessageId::Parse(" hub.00000000000000AB.17\r\n").value(), MessageId("hub", 0xab, 17));
}

TEST(MessageIdTest, RefusesAnythingElse) {
  for (const char* text :
       {"", "hub", "hub.ab.17", ".00000000000000ab.17", "hub.00000000000000ab.0", "hub.00000000000000ab.-1",
        "hub.00000000000000ag.17", "hub.00000000000000ab.18446744073709551616"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(MessageId::Parse(text).status())) << text;
  }
}

TEST(StatusTest, APeersErrorIsNeverOkAndSetsNoMarkThroughItsDetails) {
  Status error;
  error.add_details()->set_name("waybill/progress");
  for (const int code : {0, -1, 17}) {
    error.set_code(code);
    EXPECT_TRUE(absl::IsUnknown(Decode(error)));
    EXPECT_TRUE(MayHaveRun(Decode(error)));
  }
}

TEST(StatusTest, ADetailThatIsTooLargeIsLeftOut) {
  absl::Status error = absl::AbortedError("");
  const std::string large(kMaxErrorDetailBytes, 'x');
  error.SetPayload("large", absl::Cord(large));
  error.SetPayload("small", absl::Cord("x"));
  const absl::Status arrived = Decode(Encode(error, RAN));
  EXPECT_FALSE(arrived.GetPayload("large").has_value());
  EXPECT_EQ(arrived.GetPayload("small"), absl::Cord("x"));
}

TEST(StatusTest, ALongTextIsCutBetweenCharactersAndKeepsItsCode) {
  for (const std::string character : {"\u00e9", "\u20ac", "\U0001F4E6"}) {
    for (size_t shift = 0; shift < character.size(); ++shift) {
      std::string text(shift, 'x');
      while (text.size() + character.size() <= kMaxErrorTextBytes) text += character;
      EXPECT_EQ(Decode(Encode(absl::NotFoundError(absl::StrCat(text, character, character)), MAY_HAVE_RUN)),
                absl::NotFoundError(text));
    }
  }
}

TEST(StatusTest, ALongTextThatIsNotUtf8KeepsNearlyAllThatFits) {
  const absl::Status error = absl::NotFoundError(std::string(2 * kMaxErrorTextBytes, '\x80'));
  EXPECT_EQ(Encode(error, RAN).message().size(), kMaxErrorTextBytes - 3);
}

TEST(StatusTest, TheNumberOfDetailsIsBounded) {
  absl::Status error = absl::AbortedError("");
  for (int i = 0; i < 2 * kMaxErrorDetails; ++i) error.SetPayload(std::to_string(i), absl::Cord());
  EXPECT_EQ(Encode(error, RAN).details_size(), kMaxErrorDetails);
}

Frame CallOfSize(size_t size) {
  Frame frame;
  std::string& payload = *frame.add_calls()->mutable_payload();
  while (payload.size() < size) payload += std::to_string(payload.size());
  payload.resize(size);
  return frame;
}

// Passes all that a writer holds through a reader.
absl::StatusOr<std::vector<Frame>> Transmit(FrameWriter& writer, size_t max_frame_bytes = SIZE_MAX) {
  FrameReader reader;
  std::vector<Frame> arrived;
  while (!writer.empty()) {
    const std::string message = writer.Next();
    EXPECT_LE(message.size(), 2 * kFrameBytes);
    Frame frame;
    EXPECT_TRUE(frame.ParseFromString(message));
    const absl::StatusOr<bool> whole = reader.Add(frame, max_frame_bytes);
    if (!whole.ok()) return whole.status();
    if (*whole) arrived.push_back(std::move(frame));
  }
  EXPECT_EQ(writer.bytes(), 0);
  return arrived;
}

TEST(FramingTest, SmallFramesAreJoinedInOrderButTwoCreditsNever) {
  FrameWriter writer;
  for (const uint32_t window : {5, 0}) {
    Frame credit;
    credit.mutable_credit()->set_window(window);
    writer.Add(credit);
    for (const uint64_t token : {1, 2}) {
      Frame frame;
      frame.add_cancellations(token);
      writer.Add(frame);
    }
  }
  const std::vector<Frame> arrived = Transmit(writer).value();
  ASSERT_EQ(arrived.size(), 2);
  EXPECT_THAT(arrived[0].cancellations(), ElementsAre(1, 2));
  EXPECT_EQ(arrived[0].credit().window(), 5);
  EXPECT_EQ(arrived[1].credit().window(), 0);
}

TEST(FramingTest, AFrameOfAnySizeAroundAFragmentsEdgeArrivesWholeAndInItsPlace) {
  for (const size_t edge : {2 * kFrameBytes, 3 * kFrameBytes}) {
    for (size_t size = edge - 12; size <= edge - 6; ++size) {
      const std::vector<Frame> sent = {CallOfSize(1), CallOfSize(size), CallOfSize(2)};
      FrameWriter writer;
      for (const Frame& frame : sent) writer.Add(frame);
      const std::vector<Frame> arrived = Transmit(writer).value();
      ASSERT_EQ(arrived.size(), sent.size());
      for (size_t i = 0; i < sent.size(); ++i) {
        EXPECT_TRUE(arrived[i].SerializeAsString() == sent[i].SerializeAsString()) << size;
      }
    }
  }
}

TEST(FramingTest, FragmentsPastTheLimitAreRefused) {
  FrameWriter writer;
  writer.Add(CallOfSize(5 * kFrameBytes));
  EXPECT_TRUE(absl::IsInvalidArgument(Transmit(writer, 3 * kFrameBytes).status()));
  EXPECT_FALSE(writer.empty());
}

TEST(FramingTest, AFragmentInsideAFragmentIsRefused) {
  Frame inner;
  inner.mutable_fragment()->set_data("x");
  Frame outer;
  outer.mutable_fragment()->set_data(inner.SerializeAsString());
  outer.mutable_fragment()->set_last(true);
  EXPECT_TRUE(absl::IsInvalidArgument(FrameReader().Add(outer, kFrameBytes).status()));
}

}  // namespace
}  // namespace waybill::wire
