#include "broker/server/local_transport.h"

#include <utility>

namespace waybill::server {

class LocalTransport::Connection final : public transport::LocalConnection {
 public:
  Connection(LocalTransport& transport, core::ConnectionId id, std::string account)
      : transport_(transport), id_(id), account_(std::move(account)) {}
  ~Connection() override { transport_.AddEvent({.connection = id_}); }

  void Send(wire::Frame&& frame) override {
    if (frame.has_hello()) frame.mutable_hello()->set_account(account_);
    transport_.AddEvent({.connection = id_, .frame = std::move(frame)});
  }

 private:
  LocalTransport& transport_;
  const core::ConnectionId id_;
  const std::string account_;
};

std::unique_ptr<transport::LocalConnection> LocalTransport::Open(
    std::string account, transport::LocalConnection::Callbacks callbacks) {
  const std::scoped_lock lock(mutex_);
  open_[++last_id_] = std::move(callbacks);
  return std::make_unique<Connection>(*this, last_id_, std::move(account));
}

std::vector<LocalTransport::Event> LocalTransport::TakeEvents() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(events_, {});
}

void LocalTransport::Send(core::ConnectionId connection, wire::OutgoingFrame&& frame) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = open_.find(connection); found != open_.end())
    found->second.on_frame(std::move(frame));
}

void LocalTransport::Close(core::ConnectionId connection) {
  {
    const std::scoped_lock lock(mutex_);
    const auto closed = open_.extract(connection);
    if (!closed) return;
    closed.mapped().on_closed();
    events_.push_back({.connection = connection});
  }
  waker_->Wake();
}

void LocalTransport::AddEvent(Event event) {
  {
    const std::scoped_lock lock(mutex_);
    if (!open_.contains(event.connection)) return;
    if (!event.frame) open_.erase(event.connection);
    events_.push_back(std::move(event));
  }
  waker_->Wake();
}

}  // namespace waybill::server
