#include "tests/sql/traffic.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::sql_test {
namespace {

constexpr size_t kUnderWay = 500;
constexpr absl::Duration kWait = absl::Seconds(test_support::kPatience.count());

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::optional<admin::ApplicationStatus> SinkStatus(const Client& client) {
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> response = Admin(client).Ask(request);
  if (!response.ok()) return std::nullopt;
  for (const admin::ApplicationStatus& application : response->status().applications()) {
    if (application.settings().name() == "Sink") return application;
  }
  return std::nullopt;
}

}  // namespace

std::string ConfigFor(const std::string& storage, const std::string& node) {
  return absl::StrCat("[broker]\nnode = '", node, "'\nstorage = '", storage, "'\n");
}

Client ConnectTo(const std::string& brokers, const std::string& application) {
  return Client::Connect(application, {.broker = brokers, .connect_timeout = kWait, .timeout = kWait})
      .value();
}

Traffic::Traffic(const std::string& entry, std::string home)
    : home_(std::move(home)), caller_(ConnectTo(entry, "Caller")) {}

Traffic::~Traffic() {
  if (service_) service_->Close().IgnoreError();
}

void Traffic::Serve() {
  service_ = ConnectTo(home_, "Sink");
  Require(service_->OnMessage([this](Context& /*context*/, const std::string& payload) {
    const std::scoped_lock lock(mutex_);
    handled_.insert(std::stoi(payload));
    return std::string();
  }));
}

void Traffic::Send(int calls) {
  for (int i = 0; i < calls; ++i) {
    AwaitAllBut(kUnderWay - 1);
    in_flight_.push_back(caller_.Start("Sink@hub", {.payload = std::to_string(sent_++)}));
  }
}

void Traffic::AwaitAccepted() { AwaitAllBut(0); }

bool Traffic::IsAccepted(absl::Duration wait) const { return in_flight_.back().Accepted(wait).ok(); }

void Traffic::AwaitAllBut(size_t calls) {
  for (; in_flight_.size() > calls; in_flight_.pop_front())
    Require(in_flight_.front().Result(kWait).status());
}

absl::Status Traffic::Finish() {
  AwaitAccepted();
  if (!service_) Serve();
  std::optional<admin::ApplicationStatus> sink;
  const bool drained = test_support::Eventually([&] {
    sink = SinkStatus(*service_);
    return sink && sink->messages() == 0 && std::cmp_greater_equal(sink->handled(), sent_);
  });
  const std::scoped_lock lock(mutex_);
  if (drained && std::cmp_equal(sink->handled(), sent_) && std::ssize(handled_) == sent_)
    return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("of ", sent_, " calls, ", handled_.size(), " have run; the queue: ",
                                          sink ? sink->ShortDebugString() : "unknown"));
}

}  // namespace waybill::sql_test
