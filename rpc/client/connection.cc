#include "rpc/client/connection.h"

#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/common/client_thread.h"
#include "rpc/common/to_wire.h"
#include "rpc/host/invocation.h"
#include "rpc/transport/tls.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"
#include "waybill/interceptor.h"

namespace waybill::internal {
namespace {

constexpr absl::Duration kDefaultGrace = absl::Seconds(5);
// Close() waits this long for its Goodbye even after the grace period. With a Goodbye, unfinished messages go
// back to the queue without using up an attempt.
constexpr absl::Duration kGoodbyeTimeout = absl::Seconds(2);

void Default(std::string& option, const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): only read
  if (option.empty() && value != nullptr) option = value;
}

void FillFromEnvironment(ClientOptions& options) {
  Default(options.broker, "WAYBILL_BROKER");
  if (options.broker.empty()) options.broker = "127.0.0.1:10905";
  Default(options.token, "WAYBILL_TOKEN");
  absl::StripAsciiWhitespace(&options.token);
  Default(options.tls.authority, "WAYBILL_CA");
  Default(options.tls.certificate, "WAYBILL_CERT");
  Default(options.tls.key, "WAYBILL_KEY");
  std::string transport;
  Default(transport, "WAYBILL_TRANSPORT");
  options.grpc_only |= absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(transport), "grpc");
}

// A client that knows of a standby may start during a failover, and by default waits for it as a call would.
absl::Duration ConnectTimeout(const ClientOptions& options) {
  const bool has_standby = wire::SplitAddresses(options.broker).size() > 1;
  const bool is_default = options.connect_timeout == ClientOptions().connect_timeout;
  return has_standby && is_default ? std::max(options.connect_timeout, options.timeout)
                                   : options.connect_timeout;
}

absl::Status Check(const ClientOptions& options) {
  if (options.concurrency < 1 || options.prefetch < 1 || options.max_pending_messages < 1 ||
      options.max_pending_bytes < 1) {
    return absl::InvalidArgumentError(
        "concurrency, prefetch and the limits on pending calls must be at least 1");
  }
  if (options.max_streams < 1) return absl::InvalidArgumentError("max_streams must be at least 1");
  if (options.run_inline && options.concurrency > 1)
    return absl::InvalidArgumentError("inline handlers run one at a time; leave concurrency at 1");
  if (on_io_thread) return WaitOnIoThreadError();
  return transport::CheckClientTls(options.tls);
}

// A callback or handler may hold the last copy of a client, and no thread can join itself.
void Destroy(Connection* connection) {
  if (on_client_thread) return std::thread([connection] { delete connection; }).detach();
  delete connection;
}

CallState::Kind KindOf(Delivery delivery, bool awaited) {
  if (delivery == Delivery::kDirect) return CallState::Kind::kDirect;
  return awaited ? CallState::Kind::kAwaited : CallState::Kind::kOneWay;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Connection>> Connection::Open(
    std::string_view application, ClientOptions options, const gateway_api::InProcessOptions& in_process) {
  if (!in_process.connector) FillFromEnvironment(options);
  absl::Status status = wire::CheckName("application", application);
  status.Update(Check(options));
  if (!status.ok()) return wire::With(status, wire::DID_NOT_RUN);
  std::shared_ptr<Connection> connection;
  try {
    connection.reset(new Connection(application, std::move(options), in_process), Destroy);
  } catch (const std::system_error& error) {
    return wire::With(absl::ResourceExhaustedError(absl::StrCat("cannot start a client: ", error.what())),
                      wire::DID_NOT_RUN);
  }
  status = connection->network_.Open(*connection, ConnectTimeout(connection->options_));
  if (!status.ok()) return wire::With(status, wire::DID_NOT_RUN);
  return connection;
}

Connection::Connection(std::string_view application, ClientOptions options,
                       const gateway_api::InProcessOptions& in_process)
    : application_(application),
      options_(std::move(options)),
      network_(application_, options_, in_process),
      caller_(options_, network_.flusher()),
      control_(network_.flusher()),
      host_(options_, control_, network_.flusher()) {}

Connection::~Connection() { Close(kDefaultGrace).IgnoreError(); }

std::shared_ptr<CallState> Connection::Start(const Address& to, RawCall call, const CallOptions& options,
                                             bool await, const std::shared_ptr<StreamPipe>& stream) {
  std::optional<CallOptions> amended;
  std::vector<std::any> notes;
  if (Invocation::current() != nullptr || !options_.interceptors.empty()) {
    amended = options;
    amended->delivery = options.delivery.value_or(call.delivery);
    if (Invocation::current() != nullptr) InheritFromHandler(*Invocation::current(), *amended);
    Outgoing outgoing{
        .to = to, .method = call.method, .payload = call.payload, .options = *amended, .topic = call.topic};
    for (const auto& interceptor : options_.interceptors) {
      if (const absl::Status allowed = interceptor->BeforeCall(outgoing); !allowed.ok())
        return CallState::Refused(allowed);
      notes.push_back(std::exchange(outgoing.note, {}));
    }
  }
  const CallOptions& final_options = amended ? *amended : options;
  const Delivery delivery = final_options.delivery.value_or(call.delivery);
  absl::Duration timeout =
      final_options.timeout.value_or(stream ? absl::InfiniteDuration() : options_.timeout);
  if (delivery == Delivery::kDirect) timeout = std::min(timeout, final_options.ttl);
  auto state = std::make_shared<CallState>(KindOf(delivery, call.wants_result && await), weak_from_this(),
                                           DeadlineIn(timeout));
  if (!notes.empty()) RegisterAfterCall(to, call, std::move(notes), *state);

  wire::Message message = ToWireMessage(call.method, std::move(call.payload), final_options);
  if (!call.topic.empty()) message.set_topic(std::string(call.topic));
  message.set_stores_replies(call.stores_replies);
  if (call.wants_result) message.set_interest(await ? wire::AWAIT_RESULT : wire::KEEP_RESULT);
  if (stream) {
    message.set_streaming(stream->streaming());
    state->SetStream(stream);
  }
  static const Address broker(wire::kBrokerName);
  caller_.Start(call.topic.empty() ? to : broker, RuleOf(delivery), std::move(message), state);
  return state;
}

void Connection::RegisterAfterCall(const Address& to, const RawCall& call, std::vector<std::any> notes,
                                   CallState& state) const {
  state.OnDone([this, to, name = std::string(call.method), topic = std::string(call.topic),
                notes = std::move(notes), &state](const RawResult& result) mutable {
    for (size_t i = notes.size(); i-- > 0;) {
      options_.interceptors[i]->AfterCall({.to = to,
                                           .method = name,
                                           .topic = topic,
                                           .id = state.id(),
                                           .status = result.status(),
                                           .note = std::move(notes[i])});
    }
  });
}

std::shared_ptr<CallState> Connection::Attach(const MessageId& id) {
  const absl::Status valid =
      id.empty() ? absl::InvalidArgumentError("the message id is empty") : wire::CheckName("node", id.node());
  if (!valid.ok()) return CallState::Finished(valid);
  auto call = std::make_shared<CallState>(CallState::Kind::kAwaited, weak_from_this());
  call->SetId(id);
  call->Accept();
  caller_.Attach(call);
  return call;
}

RawResult Connection::Finish(const std::shared_ptr<CallState>& call) {
  network_.flusher()->FlushDeferred();
  RawResult result = call->AwaitResult(TimeUntil(call->deadline()));
  if (result.ok()) return result;
  if (!call->done()) caller_.Abandon(call, result.status());
  return call->AwaitResult(absl::ZeroDuration());
}

absl::Status Connection::Cancel(const MessageId& id) {
  wire::Question question;
  *question.mutable_request()->mutable_cancel() = ToWire(id);
  return control_.Ask(std::move(question), options_.timeout).status();
}

absl::StatusOr<Published> Connection::Publish(RawCall event, const CallOptions& options) {
  if (const absl::Status valid = wire::CheckTopic(event.topic); !valid.ok())
    return wire::With(valid, wire::DID_NOT_RUN);
  const std::shared_ptr<CallState> call = Start({}, std::move(event), options, /*await=*/false);
  if (const RawResult result = Finish(call); !result.ok()) return result.status();
  return Published{call->id(), call->subscribers()};
}

absl::Status Connection::ChangeSubscription(std::string_view pattern, bool remove) {
  if (absl::Status valid = wire::CheckTopicPattern(pattern); !valid.ok()) return valid;
  wire::Question question;
  admin::SubscriptionChange& change = *question.mutable_request()->mutable_subscribe();
  change.set_application(application_);
  change.set_pattern(std::string(pattern));
  change.set_remove(remove);
  return control_.Ask(std::move(question), options_.timeout).status();
}

absl::Status Connection::Close(absl::Duration grace) {
  if (on_io_thread) return WaitOnIoThreadError();
  std::call_once(closing_, [&] {
    const Clock::time_point deadline = DeadlineIn(grace);
    const bool handlers_ended = host_.Drain(deadline);
    const bool calls_ended = caller_.AwaitIdle(deadline);
    const bool goodbye_confirmed = network_.Close(std::max(deadline, DeadlineIn(kGoodbyeTimeout)));
    host_.Join();
    if (!on_client_thread) caller_.AwaitCallbacks();
    if (!handlers_ended) {
      close_result_ =
          absl::DeadlineExceededError("some messages were not finished; they go back to the queue");
    } else if (!calls_ended) {
      close_result_ = absl::DeadlineExceededError("the broker has not confirmed every message that was sent");
    } else if (!goodbye_confirmed && host_.has_sent_outcomes()) {
      close_result_ = absl::UnavailableError("the broker has not confirmed the last acknowledgements");
    }
  });
  return close_result_;
}

void Connection::OnWelcome(const wire::Welcome& welcome) {
  caller_.OnWelcome(welcome);
  host_.deliveries().OnWelcome(welcome);
}

void Connection::OnLimitsChanged(const wire::Welcome& welcome) {
  caller_.OnLimitsChanged(welcome);
  host_.deliveries().OnWelcome(welcome);
}

void Connection::Warn(const std::string& warning) {
  constexpr size_t kMaxWarnings = 100;
  if (warned_.size() == kMaxWarnings || !warned_.insert(warning).second) return;
  if (options_.on_warning) return options_.on_warning(warning);
  std::string line = "waybill: warning: " + warning;
  std::ranges::replace_if(line, [](char byte) { return absl::ascii_isprint(byte) == 0; }, '?');
  std::fprintf(stderr, "%s\n", line.c_str());
}

void Connection::OnFrame(wire::Frame& frame) {
  for (const wire::Receipt& receipt : frame.receipts()) {
    if (!receipt.warning().empty()) Warn(receipt.warning());
  }
  caller_.OnFrame(frame);
  host_.deliveries().OnFrame(frame);
  control_.async()->OnFrame(frame);
  // Without its offer the instance would silently get no messages, so it stops with the error.
  if (const absl::Status refusal = control_.OnFrame(frame); !refusal.ok())
    network_.Fail(wire::With(refusal, wire::MAY_HAVE_RUN));
}

bool Connection::Fill(wire::OutgoingFrame& frame) {
  size_t outcome_bytes = 0;
  host_.deliveries().Fill(frame.fields, outcome_bytes);
  control_.async()->Fill(frame.fields, outcome_bytes);
  // A frame has room for just one payload of the largest size.
  if (outcome_bytes >= 2 * wire::kFrameBytes) return true;
  size_t call_bytes = 0;
  caller_.Fill(frame, call_bytes);
  control_.Fill(frame.fields);
  // Streams have room of their own, so that they and other calls cannot starve each other.
  size_t request_bytes = 0;
  size_t reply_bytes = 0;
  if (call_bytes < 2 * wire::kFrameBytes)
    caller_.streams().Fill(*frame.fields.mutable_request_parts(), request_bytes);
  if (std::max(call_bytes, request_bytes) < 2 * wire::kFrameBytes)
    host_.deliveries().streams().Fill(*frame.fields.mutable_reply_parts(), reply_bytes);
  return std::max({outcome_bytes, call_bytes, request_bytes, reply_bytes}) >= wire::kFrameBytes;
}

bool Connection::RunInline() {
  if (!options_.run_inline) return false;
  caller_.RunInlineCallbacks();
  return host_.RunInlineHandlers();
}

bool Connection::Tick(Clock::time_point now) {
  const bool calling = caller_.Expire(now);
  return host_.deliveries().Tick(now) || calling || control_.async()->has_unsent();
}

void Connection::OnDisconnected(const absl::Status& why) {
  caller_.OnDisconnected(why);
  host_.deliveries().OnDisconnected();
  control_.OnDisconnected(why);
  control_.async()->OnDisconnected(why);
}

void Connection::OnClosed(const absl::Status& why) {
  caller_.OnClosed(why);
  host_.deliveries().OnClosed(why);
  control_.OnClosed(why);
  control_.async()->OnClosed(why);
}

}  // namespace waybill::internal
