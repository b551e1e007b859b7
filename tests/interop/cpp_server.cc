// transfer.proto in C++: interop_server APPLICATION --broker ADDR
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>

#include "absl/time/clock.h"
#include "transfer.waybill.h"
#include "waybill/service_application.h"

namespace interop {
namespace {

using waybill::Context;
using waybill::StreamReader;
using waybill::StreamWriter;

void Say(const std::string& line) {
  std::printf("%s\n", line.c_str());
  std::fflush(stdout);
}

std::string HeaderOf(const Context& context, const std::string& name) {
  const auto found = context.headers().find(name);
  return found == context.headers().end() ? "" : found->second;
}

// As gRPC's interoperability server does.
template <typename Stream>
absl::Status EchoMetadata(const Context& context, Stream& stream) {
  constexpr const char* kInitial = "x-grpc-test-echo-initial";
  constexpr const char* kTrailing = "x-grpc-test-echo-trailing-bin";
  absl::Status status;
  if (const std::string value = HeaderOf(context, kInitial); !value.empty())
    status = stream.SendHeaders({{kInitial, value}});
  if (const std::string value = HeaderOf(context, kTrailing); !value.empty())
    status.Update(stream.SetTrailers({{kTrailing, value}}));
  return status;
}

absl::Status HoldOrFail(const Context& context, const Request& request) {
  if (!request.hold().empty()) {
    Say("holding " + request.hold());
    while (!context.cancelled()) absl::SleepFor(absl::Milliseconds(2));
    Say("cancelled " + request.hold());
  }
  return {static_cast<absl::StatusCode>(request.code()), request.message()};
}

Reply ReplyTo(const Context& context, const Request& request, int size, int number) {
  Reply reply;
  reply.set_body(std::string(size, '\0'));
  reply.set_number(number);
  reply.set_header(HeaderOf(context, request.header()));
  return reply;
}

class Server final : public TransferSkeleton {
 public:
  absl::StatusOr<Reply> Single(Context& context, const Request& request) override {
    if (absl::Status status = HoldOrFail(context, request); !status.ok()) return status;
    return request.reply_sizes().empty() ? Reply() : ReplyTo(context, request, request.reply_sizes(0), 1);
  }

  absl::Status Download(Context& context, const Request& request, StreamWriter<Reply>& replies) override {
    int count = 0;
    const absl::Status status = EchoMetadata(context, replies);
    return status.ok() ? Answer(context, request, replies, count) : status;
  }

  absl::StatusOr<Reply> Upload(Context& context, StreamReader<Request>& requests) override {
    if (absl::Status status = EchoMetadata(context, requests); !status.ok()) return status;
    Reply total;
    while (const std::optional<Request> request = requests.Read()) {
      total.set_number(total.number() + 1);
      total.set_total_bytes(total.total_bytes() + static_cast<int64_t>(request->body().size()));
      if (absl::Status status = HoldOrFail(context, *request); !status.ok()) return status;
    }
    if (const std::string name = HeaderOf(context, "upload-name"); !name.empty())
      Say((requests.status().ok() ? "complete " : "broken ") + name);
    return total;
  }

  absl::Status Exchange(Context& context, StreamReader<Request>& requests,
                        StreamWriter<Reply>& replies) override {
    absl::Status status = EchoMetadata(context, replies);
    for (int count = 0; status.ok();) {
      const std::optional<Request> request = requests.Read();
      if (!request) break;
      status = Answer(context, *request, replies, count);
    }
    return status;
  }

  absl::StatusOr<Reply> CountSent(Context& /*context*/, const Request& /*request*/) override {
    Reply reply;
    reply.set_total_bytes(sent_bytes_);
    return reply;
  }

  absl::StatusOr<Reply> Missing(Context& /*context*/, const Request& /*request*/) override {
    return absl::UnimplementedError("a skeleton must have every unary method");
  }

 private:
  absl::Status Answer(const Context& context, const Request& request, StreamWriter<Reply>& replies,
                      int& count) {
    for (int round = 0; round <= request.repeats(); ++round) {
      for (const int size : request.reply_sizes()) {
        if (absl::Status status = replies.Write(ReplyTo(context, request, size, ++count)); !status.ok())
          return status;
        sent_bytes_ += size;
      }
    }
    return HoldOrFail(context, request);
  }

  std::atomic<int64_t> sent_bytes_ = 0;
};

}  // namespace
}  // namespace interop

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  interop::Server server;
  return waybill::ServiceApplication(argv[1]).Add(server).Run(argc - 1, argv + 1);
}
