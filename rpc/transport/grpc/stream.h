#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "rpc/transport/grpc/accepted_call.h"
#include "rpc/transport/transport.h"
#include "rpc/wire/framing.h"

namespace waybill::transport {

inline constexpr const char* kConnectMethod = "/waybill.wire.Broker/Connect";

// What a transport shares with its streams.
struct StreamContext {
  Listener& listener;
  size_t max_frame_bytes = 0;
  bool has_tls = false;
  bool reading_paused = false;
};

// One end of a gRPC stream of frames, with at most one read and one write under way.
class Stream {
 public:
  static std::unique_ptr<Stream> Dial(StreamId id, StreamContext& context,
                                      const std::shared_ptr<grpc::Channel>& channel,
                                      grpc::CompletionQueue& queue);
  static std::unique_ptr<Stream> Accept(StreamId id, StreamContext& context,
                                        std::shared_ptr<AcceptedCall> call);

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  StreamId id() const { return id_; }
  bool has_received_frame() const { return has_received_frame_; }
  bool idle() const { return !writing_ && writer_.empty(); }
  // Whether gRPC has completed its last operation.
  bool finished() const { return finishing_ && operations_ == 0; }
  virtual std::string CertifiedName() const = 0;

  void Send(const wire::Frame& frame, wire::EncodedFields encoded = {});
  void Close();
  void Abort();
  // Starts whichever operations can start. After a frame has been read, the transport calls it.
  void Advance();

 protected:
  struct Operation final : Tag {
    Operation(Stream& owner, void (Stream::*on_done)(bool ok)) : stream(owner), done(on_done) {}
    Stream* Complete(bool ok) override;

    Stream& stream;
    void (Stream::*done)(bool ok);
  };

  Stream(StreamId id, StreamContext& context) : id_(id), context_(context) {}

  void* Begin(Operation& operation);
  Operation& start_operation() { return start_; }

 private:
  // What differs between the two ends.
  virtual bool accepted() const = 0;
  virtual void Read(grpc::ByteBuffer& buffer, void* tag) = 0;
  virtual void Write(const grpc::ByteBuffer& buffer, void* tag) = 0;
  virtual void Finish(grpc::Status& status, void* tag) = 0;
  virtual void Cancel() = 0;

  void OnStarted(bool ok);
  void OnRead(bool ok);
  void OnWritten(bool ok);
  void OnFinished(bool ok);
  size_t MaxFrameBytes() const;
  void Deliver();
  void Fail(const absl::Status& why);

  StreamId id_;
  StreamContext& context_;
  Operation start_{*this, &Stream::OnStarted};
  Operation read_{*this, &Stream::OnRead};
  Operation write_{*this, &Stream::OnWritten};
  Operation finish_{*this, &Stream::OnFinished};
  int operations_ = 0;
  bool started_ = false;
  bool has_received_frame_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool closing_ = false;
  bool finishing_ = false;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  std::optional<absl::Status> error_;
  wire::FrameReader reader_;
  wire::FrameWriter writer_;
};

}  // namespace waybill::transport
