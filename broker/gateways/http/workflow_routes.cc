// The routes that read the runs of workflows.

#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/common/run_access.h"
#include "broker/gateways/http/dispatch.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/routes.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/status.h"
#include "view/journal.h"
#include "view/run_diagnosis.h"
#include "view/runs.h"
#include "view/text.h"
#include "waybill/wire_id.h"

namespace waybill::http {
namespace {

// What a request's path and query select.
struct SelectedRuns {
  std::string node{};
  wire::RunSelection selection{};
};

absl::Status ReadRunCondition(const std::string& name, const std::string& value,
                              wire::RunSelection& selection) {
  if (value.empty() && name != "cursor") return absl::InvalidArgumentError("it is empty");
  if (name == "partial" && value != "true" && value != "false")
    return absl::InvalidArgumentError("it is true or false");
  if (name == "key") selection.set_key(value);
  if (name == "prefix") selection.set_key_prefix(value);
  if (name == "method") selection.set_method(value);
  if (name == "cursor" && !absl::WebSafeBase64Unescape(value, selection.mutable_cursor()))
    return absl::InvalidArgumentError("it is not from an earlier page");
  if (name == "run") {
    const absl::StatusOr<uint64_t> run = view::ParseRunId(value);
    if (!run.ok()) return run.status();
    selection.set_run(*run);
  } else if (name == "state") {
    const absl::StatusOr<view::RunStates> states = view::ParseRunStates(value);
    if (!states.ok()) return states.status();
    selection.mutable_states()->Add(states->begin(), states->end());
  } else if (uint32_t number = 0; name == "limit") {
    if (!absl::SimpleAtoi(value, &number) || number == 0 || number > wire::kMaxSelected)
      return absl::InvalidArgumentError(absl::StrCat("it must be from 1 to ", wire::kMaxSelected));
    selection.set_limit(number);
  } else if (name == "first") {
    if (!absl::SimpleAtoi(value, &number)) return absl::InvalidArgumentError("it must be an entry's number");
    selection.set_first_entry(number);
  }
  return absl::OkStatus();
}

// The server has refused the parameters that the route does not take.
absl::StatusOr<SelectedRuns> SelectRuns(const RequestContext& context) {
  absl::StatusOr<std::string> node = NodeOfRuns(context);
  if (!node.ok()) return node.status();
  SelectedRuns selected{.node = *std::move(node)};
  selected.selection.set_application(std::string(Address(context.subject).application()));
  for (const auto& [name, value] : context.request.target.query) {
    if (name == "node") continue;
    if (const absl::Status read = ReadRunCondition(name, value, selected.selection); !read.ok())
      return absl::InvalidArgumentError(absl::StrCat("the parameter ", name, ": ", read.message()));
  }
  return selected;
}

absl::StatusOr<SelectedRuns> SelectOneRun(const RequestContext& context) {
  if (!context.Parameter("key")) return absl::InvalidArgumentError("name the run, with ?key=KEY");
  return SelectRuns(context);
}

// Gives the JSON of a run with its reply. It may outlive the request's context.
class RunRenderer {
 public:
  RunRenderer(const RequestContext& context, const SelectedRuns& selected)
      : gateway_(&context.gateway),
        account_(context.account),
        source_(context.source),
        node_(selected.node) {}

  view::JsonObject Json(const wire::RunReport& run) const {
    view::JsonObject json = view::RunJson(run, node_);
    if (run.has_reply()) ReplyOf(run).AddTo(json, "reply");
    return json;
  }

 private:
  view::Payload ReplyOf(const wire::RunReport& run) const {
    const std::shared_ptr<view::Schema> schema =
        gateway_->SchemaOf(account_, view::Receiver::At(run.application(), node_).address).value_or(nullptr);
    const auto* rpc = schema ? schema->FindMethod(run.method()).value_or(nullptr) : nullptr;
    const view::PayloadDecoder::Type type{schema.get(), rpc == nullptr ? nullptr : rpc->output_type()};
    return gateway::MasksReply(account_, source_, run) ? type.Mask(run.reply()) : type.Decode(run.reply());
  }

  gateway::Gateway* gateway_;
  core::Account account_;
  std::string source_;
  std::string node_;
};

Response RunResultResponse(const RunRenderer& renderer, const absl::StatusOr<wire::RunReport>& run) {
  if (!run.ok()) return ErrorResponse(run.status());
  if (view::IsOpen(run->state())) return JsonResponse(renderer.Json(*run).ToString(), kAccepted);
  if (!run->has_error()) return JsonResponse(renderer.Json(*run).ToString());
  return ErrorResponse(wire::With(wire::Decode(run->error()), FromWire(run->start())));
}

view::JsonObject UnansweredJson(const admin::UnansweredNode& node) {
  return view::JsonObject()
      .Text("node", node.node())
      .Text("application", node.application())
      .Text("error", node.error());
}

absl::Status RespondWithRuns(const RequestContext& context, const SelectedRuns& selected) {
  admin::Request request;
  request.set_node(selected.node);
  *request.mutable_list_runs() = selected.selection;
  request.set_allow_partial(context.Parameter("partial") == "true");
  const absl::StatusOr<admin::Response> page = Admin(context.client).Ask(std::move(request));
  if (!page.ok()) return page.status();
  const auto run_json = [&](const wire::RunReport& run) { return view::RunJson(run, selected.node); };
  view::JsonObject json;
  json.Objects("runs", view::EachAsJson(page->runs(), run_json));
  if (!page->unanswered().empty())
    json.Objects("unanswered", view::EachAsJson(page->unanswered(), UnansweredJson));
  context.Respond(json.Text("cursor", absl::WebSafeBase64Escape(page->cursor())));
  return absl::OkStatus();
}

absl::Status RespondWithRunStatus(const RequestContext& context, const SelectedRuns& selected) {
  const absl::StatusOr<wire::RunReport> run = Admin(context.client).GetRun(selected.selection, selected.node);
  if (run.ok()) context.Respond(RunRenderer(context, selected).Json(*run));
  return run.status();
}

absl::Status RespondWithJournal(const RequestContext& context, const SelectedRuns& selected) {
  const Admin admin(context.client);
  admin::Request request;
  request.set_node(selected.node);
  *request.mutable_show_run() = selected.selection;
  const absl::StatusOr<admin::Response> page = admin.Ask(std::move(request));
  if (!page.ok()) return page.status();
  if (page->runs().empty()) return absl::InternalError("the answer has no run");
  const wire::RunReport& run = page->runs(0);
  view::PayloadDecoder payloads(admin);
  const view::JournalDecoder decoder(payloads, run, selected.node);
  view::JsonObject json = decoder.RunWithReply();
  json.Objects("journal",
               view::EachAsJson(view::TimelineOf(page->journal(), selected.selection.first_entry()),
                                [&](const view::TimelineEntry& item) { return decoder.Json(item); }));
  view::RunDiagnosis::Of(admin, run, selected.node).AddTo(json, decoder);
  context.Respond(json);
  return absl::OkStatus();
}

absl::Status RespondWithExport(const RequestContext& context, const SelectedRuns& selected) {
  const Admin admin(context.client);
  absl::StatusOr<wire::ExportedRun> journal = admin.GetJournal(selected.selection, selected.node);
  if (!journal.ok()) return journal.status();
  view::PayloadDecoder payloads(admin);
  const size_t left_out = view::RedactJournal(payloads, selected.node, *journal);
  absl::StatusOr<std::string> line = view::ExportLine(*journal);
  if (!line.ok()) return line.status();
  Response response = JsonResponse(*std::move(line));
  if (left_out > 0) {
    response.headers.emplace_back("waybill-warning",
                                  "left out " + view::Counted(left_out, "payload") + " of an unknown type");
  }
  context.writer->Write(std::move(response));
  return absl::OkStatus();
}

// Goes on with `respond` among the requests that ask the runs' node, or with `node` those that ask that.
absl::Status ContinueWithRuns(RequestContext& context, const absl::StatusOr<SelectedRuns>& selected,
                              absl::Status (*respond)(const RequestContext&, const SelectedRuns&),
                              const char* node = nullptr) {
  if (!selected.ok()) return selected.status();
  if (selected->node.empty()) node = kAnyNode;
  return ContinueForNode(context, node == nullptr ? selected->node : node,
                         [respond, runs = *selected](RequestContext& moved) { return respond(moved, runs); });
}

}  // namespace

absl::StatusOr<std::string> NodeOfRuns(const RequestContext& context) {
  const absl::StatusOr<std::string> node = NodeParameter(context);
  if (!node.ok()) return node.status();
  if (!node->empty() && !Address(context.subject).node().empty())
    return absl::InvalidArgumentError("name the node in the path or in the query, not in both");
  const Address address = node->empty() ? context.subject : absl::StrCat(context.subject, "@", *node);
  return gateway::NodeOfRuns(context.gateway, context.account, address);
}

absl::Status ListRuns(RequestContext& context) {
  return ContinueWithRuns(context, SelectRuns(context), RespondWithRuns);
}

absl::Status ShowRunStatus(RequestContext& context) {
  return ContinueWithRuns(context, SelectOneRun(context), RespondWithRunStatus);
}

absl::Status ShowRun(RequestContext& context) {
  return ContinueWithRuns(context, SelectOneRun(context), RespondWithJournal, kAnyNode);
}

absl::Status ExportRun(RequestContext& context) {
  return ContinueWithRuns(context, SelectOneRun(context), RespondWithExport);
}

absl::Status AwaitRunResult(RequestContext& context) {
  const absl::StatusOr<SelectedRuns> selected = SelectOneRun(context);
  if (!selected.ok()) return selected.status();
  const absl::StatusOr<absl::Duration> timeout = WaitTimeOf(context);
  if (!timeout.ok()) return timeout.status();
  absl::StatusOr<gateway::ClientPool::Lease> client =
      context.gateway.LeaseClient(context.account, context.source);
  if (!client.ok()) return client.status();

  absl::Status room = context.server->AddWaitingRequest();
  const std::shared_ptr<void> counted(nullptr,
                                      [server = context.server](void*) { --server->waiting_requests; });
  if (!room.ok()) return room;
  const auto respond =
      [counted, server = context.server, group = context.worker_group, writer = context.writer,
       renderer = RunRenderer(context, *selected)](const absl::StatusOr<wire::RunReport>& run) {
        PostRequestJob(server->workers, group, writer, [writer, renderer, run] {
          writer->Write(RunResultResponse(renderer, run));
          return absl::OkStatus();
        });
      };
  const auto wait = context.gateway.run_waiters().Start({.client = *std::move(client),
                                                         .node = selected->node,
                                                         .selection = selected->selection,
                                                         .awaits_end = true},
                                                        respond);
  context.writer->SetTimeout(absl::ToChronoMilliseconds(*timeout), [wait] { wait->Finish(); });
  return absl::OkStatus();
}

}  // namespace waybill::http
