#include <gtest/gtest.h>

#include <random>

#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/framing.h"

namespace waybill::wire {
namespace {

// Sizes of every order of magnitude up to 256 KiB, so that some parts are copied and some are shared.
std::string RandomPart(std::mt19937_64& random) {
  const size_t limit = size_t{1} << (random() % 19);
  std::string part(random() % limit, '\0');
  for (size_t i = 0; i < part.size(); i += 97) part[i] = static_cast<char>(random());
  return part;
}

TEST(EncodedFieldsTest, BytesComeOutAsTheyWentIn) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    std::mt19937_64 random(seed);
    EncodedFields fields;
    std::string expected;
    for (int step = 0; step < 30; ++step) {
      const std::string part = RandomPart(random);
      expected += part;
      EncodedFields added;
      EncodedFields& to = random() % 2 == 0 ? fields : added;
      random() % 2 == 0 ? to.Append(std::string_view(part)) : to.Append(absl::Cord(part));
      fields.Append(std::move(added));
      const size_t count = random() % 3 == 0 ? RandomPart(random).size() : 0;
      ASSERT_TRUE(fields.TakeFront(count) == expected.substr(0, count)) << "seed " << seed;
      expected.erase(0, count);
      ASSERT_EQ(fields.size(), expected.size()) << "seed " << seed;
    }
    ASSERT_TRUE(fields.TakeFront(SIZE_MAX) == expected) << "seed " << seed;
    EXPECT_TRUE(fields.empty());
  }
}

TEST(EncodedFieldsTest, EncodedMessagesParseAsTheOriginals) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    std::mt19937_64 random(seed);
    Message message;
    message.set_key(RandomPart(random));
    message.set_payload(RandomPart(random));
    Delivery delivery;
    delivery.set_token(random());
    const records::EncodedMessage encoded{Message(message)};
    OutgoingFrame frame;
    frame.encoded.BeginMessage(Frame::kDeliveriesFieldNumber, delivery,
                               FieldSize(Delivery::kMessagesFieldNumber, encoded.encoded_size()));
    encoded.AppendTo(frame.encoded, Delivery::kMessagesFieldNumber);

    Frame expected;
    *delivery.add_messages() = message;
    *expected.add_deliveries() = delivery;
    EXPECT_EQ(frame.encoded.size(), expected.ByteSizeLong());
    ASSERT_TRUE(std::move(frame).Decode().SerializeAsString() == expected.SerializeAsString())
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace waybill::wire
