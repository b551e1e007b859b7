// A framed stream against a peer that writes its own bytes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

#include "rpc/transport/framed/frame_codec.h"
#include "tests/support/loopback.h"
#include "tests/transport/peer.h"

namespace waybill::transport {
namespace {

using test_support::Descriptor;
using ::testing::HasSubstr;

std::string Header(uint32_t value) {
  const MessageHeader header = EncodeHeader(value);
  return {header.begin(), header.end()};
}

void Write(const Descriptor& socket, const std::string& bytes) {
  ASSERT_EQ(send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
}

// Runs `peer` until the socket has brought `count` bytes, or has closed.
std::string Read(Peer& peer, const Descriptor& socket, size_t count = SIZE_MAX) {
  std::string bytes;
  EXPECT_TRUE(RunUntil({&peer}, [&] {
    std::array<char, 4096> buffer{};
    const ssize_t read = recv(socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (read > 0) bytes.append(buffer.data(), read);
    return bytes.size() >= count || read == 0 || (read < 0 && errno != EAGAIN);
  }));
  return bytes;
}

class AcceptedSocketTest : public ::testing::Test {
 protected:
  std::string AnswerTo(const std::string& bytes, size_t count = SIZE_MAX) {
    Write(socket_, bytes);
    return Read(server_, socket_, count);
  }

  const std::string preface_{kPreface};
  Peer server_;
  const Descriptor socket_ = test_support::ConnectToLoopback(server_.Listen());
};

TEST_F(AcceptedSocketTest, APingGetsAPong) {
  EXPECT_EQ(AnswerTo(preface_, preface_.size()), preface_);
  EXPECT_EQ(AnswerTo(Header(kPing), 4), Header(kPong));
}

TEST_F(AcceptedSocketTest, ALargeFirstFrameIsRefusedFromItsHeaderAlone) {
  EXPECT_THAT(AnswerTo(preface_ + Header(20'000)), HasSubstr("over the limit of 16384 bytes"));
}

TEST_F(AcceptedSocketTest, AMalformedFrameIsRefusedWithTheReason) {
  EXPECT_THAT(AnswerTo(preface_ + Header(2) + "\xff\xff"), HasSubstr("malformed frame"));
}

TEST_F(AcceptedSocketTest, AnotherPrefaceEndsTheConnection) {
  EXPECT_LE(AnswerTo("WAYBILL framed stream 2\r\n\r\n").size(), preface_.size());
  EXPECT_THAT(server_.received, ::testing::IsEmpty());
}

class DialledSocketTest : public ::testing::Test {
 protected:
  Descriptor DialAndAccept() {
    port_.Listen();
    client_.Dial({.address = port_.address(),
                  .protocol = Protocol::kFramed,
                  .connect_timeout = std::chrono::seconds(1)});
    client_.Send("a token");
    return Descriptor(accept(port_.socket().get(), nullptr, nullptr));
  }

  const test_support::LoopbackPort port_;
  Peer client_;
};

TEST_F(DialledSocketTest, APeerOfAnotherProtocolGetsOnlyThePreface) {
  const Descriptor socket = DialAndAccept();
  EXPECT_EQ(Read(client_, socket, kPreface.size()), kPreface);
  Write(socket, "HTTP/1.1 400 Bad Request\r\n\r\n");
  EXPECT_EQ(Read(client_, socket), "");
  EXPECT_TRUE(absl::IsUnimplemented(client_.closed.at(0)));
}

TEST_F(DialledSocketTest, ASilentPeerGetsOnlyThePreface) {
  EXPECT_EQ(Read(client_, DialAndAccept()), kPreface);
  EXPECT_TRUE(RunUntil({&client_}, [&] { return !client_.closed.empty(); }));
  EXPECT_TRUE(absl::IsDeadlineExceeded(client_.closed.at(0)));
}

}  // namespace
}  // namespace waybill::transport
