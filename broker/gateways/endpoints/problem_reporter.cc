#include "broker/gateways/endpoints/problem_reporter.h"

#include "absl/random/random.h"
#include "absl/time/clock.h"
#include "rpc/wire/framing.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/topics.h"
#include "view/text.h"

namespace waybill::endpoints {
namespace {

constexpr absl::Duration kReporterReconnectPause = absl::Seconds(1);
constexpr size_t kMaxProblemCharacters = 1000;

}  // namespace

ProblemReporter::~ProblemReporter() {
  if (!connection_) return;
  wire::Frame frame;
  frame.mutable_goodbye();
  connection_->Send(std::move(frame));
}

void ProblemReporter::Report(const std::string& application, const std::string& url,
                             const absl::Status& state) {
  const std::pair key(application, url);
  if (state.ok()) {
    auto solved = problems_.extract(key);
    if (!solved) return;
    solved.mapped().mutable_problem()->clear_error();
    return Send(solved.mapped());
  }
  const std::string error = view::Printable(
      state.message().empty() ? absl::StatusCodeToString(state.code()) : std::string(state.message()),
      kMaxProblemCharacters);
  wire::EndpointReport& report = problems_[key];
  admin::EndpointProblem& problem = *report.mutable_problem();
  if (problem.error() == error) return;
  if (problem.error().empty()) problem.set_since_at_ms(absl::ToUnixMillis(absl::Now()));
  report.set_application(application);
  problem.set_url(url);
  problem.set_error(error);
  connection_ || reconnect_timer_.is_set() ? Send(report) : Connect();
}

void ProblemReporter::Connect() {
  connection_ = broker_.OpenLocalConnection(
      core::kOwnAccount, {.on_frame =
                              [this](wire::OutgoingFrame&& frame) {
                                if (std::move(frame).Decode().has_welcome())
                                  loop_.Post(lifetime_.Guard([this] { OnWelcome(); }));
                              },
                          .on_closed = [this] { loop_.Post(lifetime_.Guard([this] { OnClosed(); })); }});
  wire::Frame frame;
  wire::Hello& hello = *frame.mutable_hello();
  hello.set_protocol(wire::kProtocolVersion);
  hello.set_application(wire::kBrokerName);
  hello.set_incarnation(absl::Uniform<uint64_t>(absl::BitGen()));
  connection_->Send(std::move(frame));
}

void ProblemReporter::OnWelcome() {
  is_welcomed_ = true;
  // The first report on a connection replaces all earlier ones, so one goes even if no problem is left.
  Send({});
  for (const auto& [key, report] : problems_) Send(report);
}

void ProblemReporter::OnClosed() {
  is_welcomed_ = false;
  connection_.reset();
  reconnect_timer_.Set(kReporterReconnectPause, [this] { Connect(); });
}

void ProblemReporter::Send(const wire::EndpointReport& report) {
  if (!is_welcomed_) return;
  wire::Frame frame;
  wire::Question& question = *frame.add_questions();
  question.set_number(++last_question_);
  *question.mutable_endpoint_report() = report;
  connection_->Send(std::move(frame));
}

}  // namespace waybill::endpoints
