#include "broker/gateways/grpc/room.h"

#include "absl/strings/str_cat.h"

namespace waybill::plain_grpc {

absl::StatusOr<std::shared_ptr<Room::Seat>> Room::Enter() {
  const std::scoped_lock lock(mutex_);
  if (calls_ == limits_.calls) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the broker has ", calls_, " plain gRPC calls under way, which is its limit"));
  }
  ++calls_;
  return std::make_shared<Seat>(shared_from_this());
}

void Room::AwaitEmpty(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  emptied_.wait_for(lock, absl::ToChronoMilliseconds(timeout), [this] { return calls_ == 0; });
}

Room::Seat::~Seat() {
  const std::scoped_lock lock(room_->mutex_);
  room_->bytes_ -= bytes_;
  if (!address_.empty() && --room_->calls_by_address_[address_] == 0)
    room_->calls_by_address_.erase(address_);
  if (--room_->calls_ == 0) room_->emptied_.notify_all();
}

absl::Status Room::Seat::BindFor(const std::string& address) {
  const std::scoped_lock lock(room_->mutex_);
  size_t& calls = room_->calls_by_address_[address];
  if (calls == room_->limits_.calls_to_one_address) {
    return absl::ResourceExhaustedError(
        absl::StrCat(calls, " plain gRPC calls to ", address, " are under way, which is the limit; ",
                     "with waybill-wait: accepted, a queued call does not stay for its result"));
  }
  ++calls;
  address_ = address;
  return absl::OkStatus();
}

absl::Status Room::Seat::TryToHold(size_t bytes) {
  const std::scoped_lock lock(room_->mutex_);
  // The last one in may go past the limit, so that no request is too large for an empty room.
  if (room_->bytes_ >= room_->limits_.bytes) {
    return absl::ResourceExhaustedError(absl::StrCat("plain gRPC calls hold ", room_->bytes_,
                                                     " bytes in the broker; the limit is ",
                                                     room_->limits_.bytes));
  }
  room_->bytes_ += bytes - std::exchange(bytes_, bytes);
  return absl::OkStatus();
}

void Room::Seat::Hold(size_t bytes) {
  const std::scoped_lock lock(room_->mutex_);
  room_->bytes_ += bytes - std::exchange(bytes_, bytes);
}

}  // namespace waybill::plain_grpc
