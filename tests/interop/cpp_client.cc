// Makes a call of each kind, and prints what came of it: interop_client BROKER ADDRESS HOLD_NAME
#include <initializer_list>
#include <iostream>
#include <optional>
#include <string>

#include "transfer.waybill.h"
#include "waybill/client.h"

namespace interop {
namespace {

Request RequestFor(std::initializer_list<int> reply_sizes) {
  Request request;
  request.mutable_reply_sizes()->Add(reply_sizes.begin(), reply_sizes.end());
  return request;
}

void PrintReply(const std::optional<Reply>& reply) {
  std::cout << ' ' << (reply ? std::to_string(reply->body().size()) : "none");
}

void PrintRest(const waybill::ReplyStream<Reply>& replies) {
  while (const std::optional<Reply> reply = replies.Read()) PrintReply(reply);
  const absl::Status status = replies.Finish();
  std::cout << ' ' << absl::StatusCodeToString(status.code()) << '\n';
}

void Upload(const TransferProxy& transfer) {
  const auto upload = transfer.Upload();
  Request request;
  request.set_body(std::string(10'000, 'x'));
  // Several windows' worth. An error shows in the result.
  for (int i = 0; i < 300; ++i) upload.Write(request).IgnoreError();
  const Reply total = upload.Finish().value_or(Reply());
  std::cout << "upload " << total.number() << ' ' << total.total_bytes() << '\n';
}

void Exchange(const TransferProxy& transfer) {
  const auto exchange = transfer.Exchange(
      {.headers = {{"x-grpc-test-echo-initial", "first"}, {"x-grpc-test-echo-trailing-bin", "last"}}});
  std::cout << "exchange " << exchange.AwaitHeaders()["x-grpc-test-echo-initial"];
  for (const int size : {3, 0, 700'000}) {
    exchange.Write(RequestFor({size})).IgnoreError();
    PrintReply(exchange.Read());
  }
  exchange.CloseWrites();
  PrintRest(exchange);
  std::cout << "trailer " << exchange.trailers()["x-grpc-test-echo-trailing-bin"] << '\n';
}

void FailAndCancel(const TransferProxy& transfer, const std::string& hold_name) {
  Request failing = RequestFor({1, 2});
  failing.set_code(static_cast<int>(absl::StatusCode::kOutOfRange));
  std::cout << "failure";
  PrintRest(transfer.Download(failing));

  Request held = RequestFor({5});
  held.set_hold(hold_name);
  const auto replies = transfer.Download(held);
  std::cout << "cancel";
  PrintReply(replies.Read());
  // Standard input ends when the test has seen that the server holds the call.
  std::cin.get();
  replies.Cancel();
  PrintRest(replies);
}

}  // namespace
}  // namespace interop

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Tester", {.broker = argv[1]});
  if (!client.ok()) {
    std::cerr << client.status() << '\n';
    return 1;
  }
  const interop::TransferProxy transfer(*client, argv[2]);
  std::cout << "single " << transfer.Single(interop::RequestFor({7})).value_or(interop::Reply()).body().size()
            << '\n';
  std::cout << "download";
  interop::PrintRest(transfer.Download(interop::RequestFor({31415, 9, 0, 58979})));
  interop::Upload(transfer);
  interop::Exchange(transfer);
  interop::FailAndCancel(transfer, argv[3]);
}
