#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "waybill/stream.h"

namespace waybill {
namespace internal {

// The part of FakeStream that does not depend on its types.
class FakeCall {
 public:
  FakeCall(std::vector<std::string> replies, absl::Status status);

  // With `single_reply`, the first reply is the call's result.
  std::shared_ptr<CallerStream> Open(bool single_reply) const;
  void SetMetadata(Headers headers, Headers trailers) const;
  std::vector<std::string> requests() const;
  bool writes_closed() const;
  bool cancelled() const;

 private:
  struct State;
  class Stream;

  std::shared_ptr<State> state_;
};

template <typename Item>
std::vector<std::string> EncodeItems(const std::vector<Item>& items) {
  std::vector<std::string> encoded;
  encoded.reserve(items.size());
  for (const Item& item : items) encoded.push_back(item.SerializePartialAsString());
  return encoded;
}

template <typename Item>
std::vector<Item> DecodeItems(const std::vector<std::string>& encoded) {
  std::vector<Item> items(encoded.size());
  for (size_t i = 0; i < items.size(); ++i) static_cast<void>(items[i].ParsePartialFromString(encoded[i]));
  return items;
}

}  // namespace internal

// One streaming call, for a mock proxy to return. It gives its replies and then its status, never waits, and
// keeps what the caller writes. Thread-safe; copies share it.
//
//   FakeStream<Rectangle, Feature> fake({bridge, tower}, absl::UnavailableError("cut off"));
//   EXPECT_CALL(guide, ListFeatures).WillOnce(Return(fake.AsReplyStream()));
template <typename Request, typename Response>
class FakeStream {
 public:
  explicit FakeStream(const std::vector<Response>& replies = {}, absl::Status status = absl::OkStatus())
      : call_(internal::EncodeItems(replies), std::move(status)) {}

  void SetMetadata(Headers headers, Headers trailers) const {
    call_.SetMetadata(std::move(headers), std::move(trailers));
  }

  ReplyStream<Response> AsReplyStream() const { return ReplyStream<Response>(call_.Open(false)); }
  // Its reply is the first of the replies.
  RequestStream<Request, Response> AsRequestStream() const {
    return RequestStream<Request, Response>(call_.Open(true));
  }
  TwoWayStream<Request, Response> AsTwoWayStream() const {
    return TwoWayStream<Request, Response>(call_.Open(false));
  }

  // What the caller has done.
  std::vector<Request> requests() const { return internal::DecodeItems<Request>(call_.requests()); }
  bool writes_closed() const { return call_.writes_closed(); }
  // Whether it has called Cancel().
  bool cancelled() const { return call_.cancelled(); }

 private:
  internal::FakeCall call_;
};

}  // namespace waybill
