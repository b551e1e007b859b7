#include "rpc/transport/framed/socket_stream.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"

namespace waybill::transport {
namespace {

// How long a peer that has taken the connection may take to send its preface.
constexpr std::chrono::milliseconds kPrefaceTimeout{2000};

absl::Status Unavailable(int error) {
  return absl::UnavailableError(error == 0 ? "the connection was closed"
                                           : std::generic_category().message(error));
}

// Harmless on a Unix socket.
void SendWithoutDelay(int fd) {
  constexpr int kOn = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof(kOn));
}

}  // namespace

SocketStream::SocketStream(StreamId id, Context& context, FileDescriptor socket,
                           std::chrono::milliseconds heartbeat_timeout)
    : id_(id),
      context_(context),
      accepted_(true),
      heartbeat_timeout_(heartbeat_timeout),
      socket_(std::move(socket)),
      decoder_(accepted_) {
  SendWithoutDelay(socket_.get());
}

SocketStream::SocketStream(StreamId id, Context& context, const Target& target)
    : id_(id),
      context_(context),
      accepted_(false),
      heartbeat_timeout_(target.heartbeat_timeout),
      connecting_(true),
      connect_timeout_(target.connect_timeout),
      decoder_(accepted_) {}

void SocketStream::Connect(absl::StatusOr<SocketAddresses> addresses) {
  if (ending_) return;
  if (!addresses.ok()) return Abort(absl::UnavailableError(addresses.status().message()));
  untried_.assign(addresses->rbegin(), addresses->rend());
  // Each gets its share, so that one which never answers does not use up the others' time.
  timeout_per_address_ = connect_timeout_ / std::ssize(untried_);
  ConnectToNext();
}

void SocketStream::ConnectToNext() {
  int error = 0;
  while (!untried_.empty()) {
    const SocketAddress address = untried_.back();
    untried_.pop_back();
    CloseSocket();
    silence_ = {};
    socket_ =
        FileDescriptor(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const auto* name = reinterpret_cast<const sockaddr*>(&address.storage);
    if (socket_.valid() && (connect(socket_.get(), name, address.size) == 0 || errno == EINPROGRESS))
      return Watch(EPOLLOUT);
    error = errno;
  }
  Abort(Unavailable(error));
}

void SocketStream::OnConnectDone() {
  int error = 0;
  socklen_t size = sizeof(error);
  getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return untried_.empty() ? Abort(Unavailable(error)) : ConnectToNext();
  connecting_ = false;
  silence_ = {};
  SendWithoutDelay(socket_.get());
}

void SocketStream::Send(wire::OutgoingFrame&& frame) {
  if (!closing_ && !write_failed_) writer_.Add(frame.fields, std::move(frame.encoded));
}

void SocketStream::Abort(const absl::Status& why) {
  CloseSocket();
  End(why);
}

void SocketStream::End(const absl::Status& why) {
  if (!ending_) ending_ = refusal_.value_or(why);
  closing_ = true;
  silence_ = {};
}

void SocketStream::CloseSocket() {
  // Closing alone leaves it in the epoll set while a forked child still has a copy.
  Watch(0);
  socket_ = FileDescriptor();
}

void SocketStream::Watch(uint32_t events) {
  const uint32_t before = std::exchange(watched_, events);
  if (events == before) return;
  if (events == 0) return context_.poller.Remove(socket_.get());
  if (before != 0) return context_.poller.Change(socket_.get(), events, id_);
  if (context_.poller.Add(socket_.get(), events, id_)) return;
  End(Unavailable(errno));
  watched_ = 0;
  socket_ = FileDescriptor();
}

// A peer that reads no answers must not be able to cause more of them.
bool SocketStream::WantsInput() const {
  return closing_ ||
         (!context_.reading_paused && (!accepted_ || writer_.bytes() <= wire::kMaxUnwrittenBytes));
}

void SocketStream::Flush() {
  if (connecting_ || !socket_.valid()) return;
  if (!ending_) Write();
  if (closing_ && idle() && !ending_) {
    shutdown(socket_.get(), SHUT_WR);
    End(Unavailable(0));
  }
  if (!socket_.valid()) return;
  // Input stays watched until some comes unwanted, which saves two system calls for each stream and pause.
  const uint32_t input = WantsInput() ? uint32_t{EPOLLIN} : watched_ & EPOLLIN;
  Watch(input | (output_.empty() ? 0 : uint32_t{EPOLLOUT}));
}

void SocketStream::AddHeader(uint32_t value) {
  const MessageHeader header = EncodeHeader(value);
  output_.append(header.data(), header.size());
}

void SocketStream::Write() {
  // The dialling end sends no frame, and so no token, to a peer that speaks something else.
  while (!output_.empty() || (!writer_.empty() && (accepted_ || decoder_.has_preface()))) {
    std::string message;
    if (output_.empty()) {
      message = writer_.Next();
      AddHeader(static_cast<uint32_t>(message.size()));
    }
    std::array<iovec, 2> parts{
        {{output_.data() + written_, output_.size() - written_}, {message.data(), message.size()}}};
    msghdr header{};
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
    const ssize_t sent = sendmsg(socket_.get(), &header, MSG_NOSIGNAL);
    // The stream reads on: the peer's last frame may still be unread, and give the reason.
    write_failed_ = sent < 0 && errno != EAGAIN && errno != EINTR;
    if (write_failed_) writer_ = {};
    written_ += std::max<ssize_t>(sent, 0);
    if (!write_failed_ && written_ < output_.size() + message.size()) {
      output_ += message;
      return;
    }
    output_.clear();
    output_.shrink_to_fit();
    written_ = 0;
  }
}

void SocketStream::OnEvents(uint32_t events) {
  if (!socket_.valid()) return;
  if (connecting_) return OnConnectDone();
  // Room to write again means that the peer has read something.
  if ((events & EPOLLOUT) != 0) silence_ = {};
  if ((events & (EPOLLIN | EPOLLHUP | EPOLLERR)) == 0) return;
  WantsInput() ? Read() : Watch(watched_ & ~EPOLLIN);
}

// It reads once, so that a fast peer cannot keep the others waiting.
void SocketStream::Read() {
  const ssize_t count = recv(socket_.get(), context_.read_buffer.data(), context_.read_buffer.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return OnEndOfInput(count == 0 ? 0 : errno);
  if (closing_) return;
  silence_ = {};
  const absl::Status decoded = decoder_.Add({context_.read_buffer.data(), static_cast<size_t>(count)},
                                            context_.max_frame_bytes, [this](wire::Frame& frame) {
                                              context_.listener.OnFrame(id_, frame);
                                              return !closing_;
                                            });
  if (!decoded.ok()) return Refuse(decoded);
  // Anything else that is being written answers the ping as well.
  if (decoder_.TakePing() && idle()) AddHeader(kPong);
}

void SocketStream::OnEndOfInput(int error) {
  if (accepted_ || decoder_.has_preface()) return Abort(Unavailable(error));
  Abort(absl::UnimplementedError("the peer has closed a framed stream without a preface"));
}

void SocketStream::Refuse(const absl::Status& why) {
  if (!accepted_ || !decoder_.has_preface()) return Abort(why);
  wire::OutgoingFrame last;
  *last.fields.mutable_goodbye()->mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
  Send(std::move(last));
  refusal_ = why;
  Close();
}

void SocketStream::CheckHeartbeat(std::chrono::milliseconds elapsed) {
  // The lookup of a name has the resolver's own timeout.
  if (!socket_.valid()) return;
  silence_ += elapsed;
  // The first check may have come at once.
  const std::chrono::milliseconds waited = silence_ - elapsed;
  if (connecting_) {
    if (waited < timeout_per_address_) return;
    return untried_.empty() ? Abort(Unavailable(ETIMEDOUT)) : ConnectToNext();
  }
  if (!accepted_ && !decoder_.has_preface()) {
    if (waited >= std::min(connect_timeout_, kPrefaceTimeout))
      Abort(absl::DeadlineExceededError("the peer has taken the connection, but does not answer"));
    return;
  }
  // It cannot hear the peer, nor answer its pings.
  const bool is_paused = context_.reading_paused && !closing_;
  if (is_paused) silence_ = {};
  if (silence_ >= heartbeat_timeout_) {
    return Abort(absl::UnavailableError(
        absl::StrCat("the peer has been silent for ", heartbeat_timeout_.count(), " ms")));
  }
  if (closing_ || !idle()) return;
  if (is_paused || silence_ >= heartbeat_timeout_ / 5) AddHeader(is_paused ? kPong : kPing);
}

}  // namespace waybill::transport
