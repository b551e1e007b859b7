#include "view/run_changes.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "codegen/call_rules.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "view/payloads.h"
#include "view/sagas.h"
#include "view/schema.h"
#include "view/text.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

// Bounds the encoded signals that are in memory together.
constexpr size_t kMaxUnsentSignalBytes = size_t{4} << 20;

std::string WireNameOf(const pb::MethodDescriptor& rpc) {
  return absl::StrCat(rpc.service()->full_name(), "/", rpc.name());
}

absl::StatusOr<const pb::MethodDescriptor*> FindSignal(const Schema& schema, const std::string& name) {
  std::vector<std::string> known;
  std::vector<const pb::MethodDescriptor*> found;
  for (const std::string& service_name : schema.services()) {
    const pb::ServiceDescriptor* hosted = schema.pool().FindServiceByName(service_name);
    for (int i = 0; hosted != nullptr && i < hosted->method_count(); ++i) {
      const pb::MethodDescriptor* rpc = hosted->method(i);
      if (!codegen::CallRulesOf(*rpc).value_or(codegen::CallRules()).signal) continue;
      known.push_back(name.find('/') == std::string::npos ? std::string(rpc->name()) : WireNameOf(*rpc));
      if (known.back() == name) found.push_back(rpc);
    }
  }
  if (found.size() == 1) return found.front();
  if (found.empty())
    return absl::NotFoundError(absl::StrCat("no signal ", wire::Quoted(name), NameHint(name, known)));
  return absl::InvalidArgumentError(absl::StrCat("several services have the signal ", wire::Quoted(name),
                                                 "; write it as ", WireNameOf(*found.front())));
}

// Gathers the chosen runs, and sends them to the broker in batches.
class RunChanger {
 public:
  RunChanger(const Admin& admin, const RunChangeRequest& request)
      : admin_(admin), request_(request), batch_(request.change) {}

  absl::StatusOr<RunChangeResult> Change() {
    if (absl::Status ready = LoadSignal(); !ready.ok()) return ready;
    absl::Status status = request_.keys.empty() ? AddSelected() : AddKeys();
    if (status.ok()) status = SendBatch();
    if (!status.ok()) return wire::AfterPartialChange(status, result_.affected);
    return std::move(result_);
  }

 private:
  // Also checks the signal for each given key, so that a bad one changes nothing.
  absl::Status LoadSignal() {
    if (batch_.action() != wire::RunChange::SIGNAL) return absl::OkStatus();
    auto schema =
        Schema::Fetch(admin_, Receiver::At(batch_.application(), request_.node).address, request_.node);
    if (!schema.ok()) return schema.status();
    schema_ = *std::move(schema);
    const absl::StatusOr<const pb::MethodDescriptor*> rpc = FindSignal(*schema_, batch_.signal());
    if (!rpc.ok()) return rpc.status();
    batch_.set_signal(WireNameOf(**rpc));
    signal_type_ = (*rpc)->input_type();
    absl::Status valid;
    for (auto key = request_.keys.begin(); valid.ok() && key != request_.keys.end(); ++key)
      valid = EncodeSignal(*key).status();
    return valid;
  }

  absl::StatusOr<std::string> EncodeSignal(const std::string& key) const {
    const auto message = schema_->FromJson(*signal_type_, WithKeyField(request_.payload, *signal_type_, key));
    if (!message.ok()) return message.status();
    return internal::EncodePayload(**message);
  }

  absl::Status AddKeys() {
    for (const std::string& key : request_.keys) {
      if (absl::Status added = Add(key, request_.method, request_.run); !added.ok()) return added;
    }
    return absl::OkStatus();
  }

  RunStates SelectedStates() const {
    if (!request_.states.empty()) return request_.states;
    if (batch_.action() == wire::RunChange::RESUME) return {wire::RunReport::HELD};
    return {wire::RunReport::RUNNING, wire::RunReport::HELD};
  }

  absl::Status AddSelected() {
    admin::Request list;
    list.set_node(request_.node);
    wire::RunSelection& selection = *list.mutable_list_runs();
    selection.set_application(batch_.application());
    selection.set_method(request_.method);
    selection.set_key_prefix(request_.key_prefix);
    for (const wire::RunReport::State state : SelectedStates()) selection.add_states(state);
    selection.set_limit(wire::kMaxSelected);
    do {
      const absl::StatusOr<admin::Response> page = admin_.Ask(list);
      if (!page.ok()) return page.status();
      for (const wire::RunReport& run : page->runs()) {
        if (absl::Status added = Add(run.key(), run.method(), run.run()); !added.ok()) return added;
      }
      selection.set_cursor(page->cursor());
    } while (!selection.cursor().empty());
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& key, const std::string& workflow, uint64_t id) {
    wire::RunChange::Run& run = *batch_.add_runs();
    run.set_key(key);
    run.set_method(workflow);
    run.set_run(id);
    if (signal_type_ != nullptr) {
      absl::StatusOr<std::string> payload = EncodeSignal(key);
      if (!payload.ok()) return payload.status();
      batch_bytes_ += payload->size();
      run.set_payload(*std::move(payload));
    }
    const bool is_full = batch_.runs_size() == wire::kMaxSelected || batch_bytes_ >= kMaxUnsentSignalBytes;
    return is_full ? SendBatch() : absl::OkStatus();
  }

  absl::Status SendBatch() {
    const absl::StatusOr<admin::Response> response = admin_.ChangeRuns(batch_, request_.node);
    if (!response.ok()) return response.status();
    batch_.clear_runs();
    batch_bytes_ = 0;
    result_.affected += response->affected();
    for (const wire::SkippedRun& run : response->skipped_runs()) {
      if (++result_.skipped_count <= wire::kMaxSelected) result_.skipped.push_back(run);
    }
    return absl::OkStatus();
  }

  const Admin& admin_;
  const RunChangeRequest& request_;
  // Both are null unless it sends a signal.
  std::unique_ptr<Schema> schema_;
  const pb::Descriptor* signal_type_ = nullptr;
  wire::RunChange batch_;
  size_t batch_bytes_ = 0;
  RunChangeResult result_;
};

}  // namespace

JsonObject RunChangeResult::Json() const {
  const auto run_json = [](const wire::SkippedRun& run) {
    return JsonObject().Bytes("key", run.key()).Text("why", run.why());
  };
  return JsonObject()
      .Number("affected", affected)
      .Number("skipped_count", skipped_count)
      .Objects("skipped", EachAsJson(skipped, run_json));
}

absl::Status CheckRunChoice(const RunChangeRequest& request) {
  const bool has_condition = request.all || !request.key_prefix.empty() || !request.states.empty();
  if (has_condition != request.keys.empty())
    return absl::InvalidArgumentError("choose the runs either by their keys, or by a prefix, a state or all");
  if (request.run != 0 && request.keys.size() != 1)
    return absl::InvalidArgumentError("a run's id goes with exactly one key");
  if (!std::ranges::all_of(request.states, IsOpen))
    return absl::InvalidArgumentError("only running and held runs can be changed");
  const auto is_valid = [](const std::string& key) {
    return !key.empty() && key.size() <= wire::kMaxKeyBytes;
  };
  if (!std::ranges::all_of(request.keys, is_valid))
    return absl::InvalidArgumentError(absl::StrCat("a run's key has 1 to ", wire::kMaxKeyBytes, " bytes"));
  return absl::OkStatus();
}

absl::StatusOr<RunChangeResult> ChangeRuns(const Admin& admin, const RunChangeRequest& request) {
  if (absl::Status valid = CheckRunChoice(request); !valid.ok()) return valid;
  return RunChanger(admin, request).Change();
}

}  // namespace waybill::view
