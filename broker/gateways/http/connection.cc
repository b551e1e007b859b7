#include "broker/gateways/http/connection.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/responses.h"
#include "rpc/wire/names.h"

namespace waybill::http {
namespace {

using Step = RequestReader::Step;

// A client that has closed only its own side still wants an answer that is about to come.
constexpr std::chrono::seconds kLastChance{1};

std::chrono::microseconds TimeFor(size_t bytes) {
  return std::chrono::microseconds(bytes * std::micro::den / kSlowestBytesPerSecond);
}

}  // namespace

void Connection::Start() { Enter(State::kIdle, kPatience); }

void Connection::Enter(State state, Clock::duration patience) {
  state_ = state;
  since_ = Clock::now();
  socket_.SetAlarm(deadline_ = since_ + patience);
}

// A client earns time by the bytes that it moves, and can save up only so much.
void Connection::EarnTime(size_t bytes, Clock::duration most) {
  deadline_ = std::min<Clock::time_point>(deadline_ + TimeFor(bytes), Clock::now() + most);
  socket_.SetAlarm(deadline_);
}

bool Connection::wants_bytes() const {
  return state_ != State::kClosed && (state_ == State::kReading || input_.size() <= kMaxHeadBytes);
}

std::optional<Connection::Clock::time_point> Connection::stalled_since() const {
  return state_ == State::kHandling ? std::nullopt : std::optional(since_);
}

void Connection::OnBytes(std::string_view bytes) {
  if (state_ == State::kLingering) return;
  input_ += bytes;
  if (state_ == State::kIdle) return BeginRequest();
  if (state_ != State::kReading) return;
  EarnTime(bytes.size(), kPatience);
  Read();
}

void Connection::BeginRequest() {
  // Some clients end a body with a line break of their own.
  input_.erase(0, input_.find_first_not_of("\r\n"));
  if (input_.empty()) return;
  reader_.emplace(handler_.MaxBodyBytes());
  wants_only_head_ = false;
  Enter(State::kReading, kPatience);
  Read();
}

void Connection::Read() {
  while (state_ == State::kReading) {
    const Step step = reader_->Read(input_);
    if (step == Step::kRefused) return Answer(reader_->refusal(), /*keep_alive=*/false);
    if (!CountBody()) {
      return Answer(
          ErrorResponse(absl::ResourceExhaustedError("too many large bodies are under way at once")),
          /*keep_alive=*/false);
    }
    if (step == Step::kNeedsMore) return;
    if (step == Step::kHead) {
      OnHead();
    } else {
      state_ = State::kHandling;
      handler_.Handle(std::move(reader_->request()), socket_.NewExchange(++number_));
    }
  }
}

void Connection::OnHead() {
  Request& head = reader_->request();
  head.certified_name = socket_.CertifiedName();
  wants_only_head_ = head.method == "HEAD";
  if (const std::optional<Response> response = handler_.Screen(head))
    return Answer(*response, reader_->keeps_alive() && !head.has_body);
  if (head.has_body && absl::EqualsIgnoreCase(wire::Absl(head.Header("expect")), "100-continue")) {
    Enter(State::kInviting, kPatience);
    socket_.Write("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

bool Connection::CountBody() {
  const uint64_t size = reader_->request().body.size();
  all_body_bytes_ += size - std::exchange(body_bytes_, size);
  return size <= kSmallBodyBytes || all_body_bytes_ <= kLargestBodiesAtOnce * handler_.MaxBodyBytes();
}

void Connection::Respond(uint64_t number, const Response& response) {
  if (state_ == State::kHandling && number == number_) Answer(response, reader_->keeps_alive());
}

void Connection::Answer(const Response& response, bool keep_alive) {
  keeps_alive_ = keep_alive && !finishing_;
  std::string bytes = HeadOf(response, keeps_alive_);
  if (!wants_only_head_) bytes += response.body;
  // The response may be the reader's own.
  reader_.reset();
  all_body_bytes_ -= std::exchange(body_bytes_, 0);
  give_up_ = nullptr;
  Enter(State::kAnswering, kPatience);
  socket_.Write(std::move(bytes));
}

void Connection::OnTaken(size_t bytes) {
  // More than kPatience, since a reader's own buffer takes bytes in bursts, however evenly it reads.
  if (state_ == State::kAnswering) EarnTime(bytes, kIdleTime);
}

void Connection::OnWritten() {
  if (state_ == State::kClosed) return;
  if (finishing_) return socket_.Close();
  if (state_ == State::kInviting) {
    Enter(State::kReading, kPatience);
    Read();
  } else if (keeps_alive_) {
    Enter(State::kIdle, kIdleTime);
    BeginRequest();
  } else {
    input_.clear();
    Enter(State::kLingering, kPatience);
    socket_.StopSending();
  }
}

void Connection::GiveUpAfter(uint64_t number, std::chrono::milliseconds patience,
                             std::function<void()> give_up) {
  if (state_ == State::kClosed) return give_up();
  if (state_ != State::kHandling || number != number_) return;
  give_up_ = std::move(give_up);
  socket_.SetAlarm(Clock::now() + (finishing_ ? kLastChance : patience));
}

void Connection::GiveUp() {
  if (give_up_) std::exchange(give_up_, nullptr)();
}

void Connection::OnAlarm() {
  if (state_ == State::kHandling) return GiveUp();
  if (state_ != State::kReading) return socket_.Close();
  Answer(Refusal(kTooSlow, absl::StrCat("the request has fallen ", kPatience.count(), " s behind a rate of ",
                                        kSlowestBytesPerSecond, " bytes a second")),
         /*keep_alive=*/false);
}

void Connection::Finish() {
  finishing_ = true;
  if (state_ == State::kHandling) return socket_.SetAlarm(Clock::now() + kLastChance);
  if (state_ != State::kAnswering) socket_.Close();
}

void Connection::OnClosed() {
  state_ = State::kClosed;
  all_body_bytes_ -= std::exchange(body_bytes_, 0);
  GiveUp();
}

}  // namespace waybill::http
