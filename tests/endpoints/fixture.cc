#include "tests/endpoints/fixture.h"

#include <csignal>
#include <stdexcept>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"

namespace waybill::endpoints {
namespace {

using story::Must;

void Await(const std::string& what, const std::function<bool()>& condition) {
  if (!test_support::Eventually(condition)) throw std::runtime_error("gave up waiting for " + what);
}

void MustSucceed(const test_support::Finished& finished) {
  if (finished.exit_code != 0) throw std::runtime_error(finished.err);
}

}  // namespace

void Server::Start(const std::vector<std::string>& arguments) {
  // Debian's packages are for this interpreter, whatever is first on the path.
  std::vector<std::string> command{"/usr/bin/python3", "-B", WAYBILL_SERVERS_DIR "/" + script_,
                                   port_.address()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  process_.emplace(command,
                   test_support::ProcessOptions{.environment = {{"PYTHONPATH", WAYBILL_MESSAGES_DIR}}});
  process_->AwaitLine("ready");
}

void Server::Kill() {
  process_->Signal(SIGKILL);
  process_->Wait();
}

std::vector<Request> Server::requests() const {
  std::vector<Request> requests;
  for (const std::string& line : test_support::Lines(process_->out())) {
    if (!line.starts_with("got\t")) continue;
    Request& request = requests.emplace_back();
    for (const absl::string_view field : absl::StrSplit(line, '\t')) {
      const std::pair<std::string, std::string> pair = absl::StrSplit(field, absl::MaxSplits('=', 1));
      // As HTTP joins them, so that a second header of one name shows.
      std::string& value = request[pair.first];
      absl::StrAppend(&value, value.empty() ? "" : ", ", pair.second);
    }
  }
  return requests;
}

std::vector<std::string> Server::FieldValues(const std::string& field) const {
  std::vector<std::string> values;
  for (Request& request : requests()) values.push_back(request[field]);
  return values;
}

void EndpointTest::AddApplication(std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"app", "add", "Mail", "--retry-first", "10ms", "--retry-max", "20ms"});
  MustSucceed(broker_.Cli(std::move(flags)));
}

std::vector<std::string> EndpointTest::IssueCertificate(const std::string& name) const {
  MustSucceed(broker_.Cli({"certs", name, "--node", "server=127.0.0.1"}));
  const std::string stem = broker_.folder().PathOf(name + "/nodes/server");
  return {"--certificate", stem + ".pem", "--key", stem + ".key"};
}

std::string EndpointTest::AuthorityOf(const std::string& name) const {
  return broker_.folder().PathOf(name + "/ca.pem");
}

admin::ApplicationStatus EndpointTest::Status() const {
  admin::Request request;
  request.mutable_status();
  const admin::Response response = Must(admin_.Ask(request));
  for (const admin::ApplicationStatus& application : response.status().applications()) {
    if (application.settings().name() == "Mail") return application;
  }
  return {};
}

void EndpointTest::AwaitInstances(uint32_t count) const {
  Await(absl::StrCat(count, " instances"), [&] { return Status().instances() == count; });
}

void EndpointTest::AwaitHandled(uint64_t count) const {
  Await(absl::StrCat(count, " handled messages"), [&] { return Status().handled() == count; });
}

admin::MessageReport EndpointTest::AwaitState(const MessageId& id, admin::MessageReport::State state) const {
  admin::MessageReport report;
  Await(admin::MessageReport::State_Name(state), [&] {
    report = Must(admin_.Trace(id));
    return report.state() == state;
  });
  return report;
}

absl::Duration EndpointTest::AwaitRetryDelay(const MessageId& id, absl::Duration at_least) const {
  absl::Duration pause;
  Await("a pause of " + absl::FormatDuration(at_least), [&] {
    pause = absl::FromUnixMillis(AwaitState(id, admin::MessageReport::RETRYING).until_ms()) - absl::Now();
    return pause >= at_least;
  });
  return pause;
}

}  // namespace waybill::endpoints
