#include "broker/core/admin/partition_redirects.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/partition_answers.h"
#include "broker/core/admin/partition_pages.h"
#include "broker/core/admin/partition_status.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/partitions/partitioned_application.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"

namespace waybill::core {
namespace {

// How long to wait for other nodes: for a status, for what can do without them, and for the rest.
constexpr Millis kStatusPatience = 2000;
constexpr Millis kShortPatience = 5000;
constexpr Millis kLongPatience = 25'000;

void Respond(const AdminResponder& responder, absl::StatusOr<admin::Response> answer) {
  if (answer.ok()) return responder.Answer(*std::move(answer));
  responder.Fail(answer.status(), ProgressIn(answer.status()));
}

std::vector<wire::Question> QuestionsFor(const wire::Question& question, const ApplicationParts& parts) {
  std::vector<wire::Question> questions;
  for (const ApplicationPart& part : parts) questions.push_back(QuestionFor(question, part));
  return questions;
}

const storage::Partition& PartitionWith(const PartitionContext& context, const std::string& key) {
  return context.partition(PartitionOfKey(key, context.count()));
}

absl::Status CheckNotMoving(const PartitionContext& context, const std::string& key) {
  const storage::Partition& partition = PartitionWith(context, key);
  if (partition.role() == storage::Partition::ACTIVE ||
      (partition.owner() != context.self() && partition.role() == storage::Partition::NONE))
    return absl::OkStatus();
  const bool is_lost = partition.role() == storage::Partition::LOST;
  return absl::UnavailableError(absl::StrCat(context.Describe(PartitionOfKey(key, context.count())),
                                             is_lost ? " is lost" : " is moving; try again"));
}

// Empty if `node` owns them all.
std::string KeyElsewhere(const PartitionContext& context, const std::vector<std::string>& keys,
                         const std::string& node) {
  for (const std::string& key : keys) {
    if (const std::string& owner = PartitionWith(context, key).owner(); owner != node)
      return absl::StrCat("the key ", wire::Quoted(key), " is on node \"", owner, "\", not on \"", node,
                          "\"");
  }
  return "";
}

}  // namespace

PartitionRedirects::PartitionRedirects(Deps deps)
    : deps_(std::move(deps)),
      questions_(deps_.scheduler, deps_.settings.node, deps_.now,
                 [this](const wire::Question& question, const AdminResponder& responder) {
                   if (!Take(question, "", responder)) deps_.ask_one(question, responder);
                 }) {}

const PartitionContext* PartitionRedirects::Find(const std::string& application) const {
  PartitionedApplication* found = deps_.partitions.Find(application);
  return found == nullptr ? nullptr : &found->context();
}

std::vector<const PartitionContext*> PartitionRedirects::Covered(const std::string& application) const {
  std::vector<const PartitionContext*> covered;
  // A leaf administers no other node.
  if (application.empty() && IsLeafNode(deps_.network, self())) return covered;
  for (PartitionedApplication* each : deps_.partitions.All()) {
    const PartitionContext& context = each->context();
    if (context.has_map() && (application.empty() || application == context.name))
      covered.push_back(&context);
  }
  return covered;
}

ApplicationParts PartitionRedirects::PartsOf(const std::string& application) const {
  ApplicationParts parts;
  for (const PartitionContext* context : Covered(application)) {
    for (const std::string& node : NodesAtWork(*context)) {
      if (node != self() || !application.empty()) parts.insert({context->name, node});
    }
  }
  return parts;
}

bool PartitionRedirects::Take(const wire::Question& question, const std::string& account,
                              const AdminResponder& responder) {
  using enum RequestScope::Kind;
  const std::string& asked = question.request().node();
  if (deps_.partitions.empty() || (!asked.empty() && asked != self()) ||
      !wire::CheckConditions(question.request()).ok())
    return false;
  if (asked.empty() && question.request().status().partition_totals()) {
    AskStatus(question, responder);
    return true;
  }
  if (TakeMove(question, responder) || TakeSchema(question, responder) ||
      TakeChangeOfSettings(question, account, responder))
    return true;

  wire::Question copy = question;
  const RequestScope scope = ScopeOf(copy);
  const std::string application = scope.application == nullptr ? "" : *scope.application;
  const PartitionContext* context = Find(application);
  const admin::Request& request = wire::Unwrapped(question.request());
  const bool covers_all = application.empty() && (scope.kind == kMessage || scope.kind == kMessages) &&
                          !request.has_peek() && !request.has_purge() && !request.has_cancel_copy();
  if (context == nullptr && !covers_all) return false;
  const ApplicationParts parts = asked.empty() ? PartsOf(application) : ApplicationParts();
  if (parts.empty()) return context != nullptr && TakeForThisNode(question, scope, *context, responder);

  if (scope.kind == kKeys) {
    AskOwner(question, scope, *context, responder);
  } else if (scope.kind == kEveryNode) {
    AskEveryNode(question, parts, responder);
  } else if (scope.kind == kMessage) {
    Search(question, {application, self()}, parts, responder);
  } else {
    AskNextPart(question, application, responder);
  }
  return true;
}

bool PartitionRedirects::TakeChangeOfSettings(const wire::Question& question, const std::string& account,
                                              const AdminResponder& responder) {
  const admin::Request& request = wire::Unwrapped(question.request());
  const PartitionContext* context =
      Find(request.add_application().name() + request.update_application().settings().name() +
           request.remove_application().name() + request.subscribe().application());
  if (context == nullptr) return false;
  if (!request.has_subscribe()) {
    if (!context->declared &&
        std::ranges::count(context->record.partitions(), self(), &storage::Partition::owner) == 0)
      return false;
    responder.Fail(absl::FailedPreconditionError(absl::StrCat(
        "application \"", context->name, "\" is partitioned, so only its nodes' files can change it")));
    return true;
  }
  // Only the subscriptions on the first node count.
  if (!question.request().node().empty() || !context->declared || context->declared->nodes(0) == self())
    return false;
  const std::string& first = context->declared->nodes(0);
  if (account.empty()) {
    deps_.ask_one(QuestionFor(question, {"", first}), responder);
  } else {
    responder.Fail(absl::FailedPreconditionError(absl::StrCat("application \"", context->name,
                                                              "\" has its subscriptions on node \"", first,
                                                              "\"; connect to that")));
  }
  return true;
}

// A node that has never had an instance gives the schema of one that has.
bool PartitionRedirects::TakeSchema(const wire::Question& question, const AdminResponder& responder) const {
  const Address address(question.request().schema().address());
  const PartitionContext* context = Find(std::string(address.application()));
  const auto has_schema = [&](const std::string& node) {
    const wire::Advert* advert = deps_.network.adverts().Find({node, context->name});
    return advert != nullptr && !advert->content().empty();
  };
  if (context == nullptr || (address.node() != "this" && address.node() != self()) || has_schema(self()))
    return false;
  const std::set<std::string> nodes = NodesInStatus(*context);
  const auto host = std::ranges::find_if(nodes, has_schema);
  if (host == nodes.end()) return false;
  wire::Question changed = question;
  changed.mutable_request()->mutable_schema()->set_address(absl::StrCat(context->name, "@", *host));
  deps_.ask_one(changed, responder);
  return true;
}

// Only the owner knows whether a move can still be called off.
bool PartitionRedirects::TakeMove(const wire::Question& question, const AdminResponder& responder) const {
  const admin::PartitionMove& move = wire::Unwrapped(question.request()).move_partition();
  const PartitionContext* context = Find(move.application());
  if (context == nullptr || std::cmp_greater_equal(move.partition(), context->count())) return false;
  const std::string& owner = context->partition(move.partition()).owner();
  if (owner == self()) return false;
  deps_.ask_one(QuestionFor(question, {"", owner}), responder);
  return true;
}

bool PartitionRedirects::TakeForThisNode(const wire::Question& question, const RequestScope& scope,
                                         const PartitionContext& context,
                                         const AdminResponder& responder) const {
  if (scope.kind == RequestScope::Kind::kMessages) {
    ApplicationParts parts{{context.name, self()}};
    for (const Queue* queue : HoldingQueuesOf(deps_.queues, context.name))
      parts.insert({queue->name(), self()});
    const absl::StatusOr<PartPage> page = PartPage::For(question, parts, 0);
    if (!page.ok() || !page->question().has_request()) {
      Respond(responder, page.ok() ? page->Finish(admin::Response()) : page.status());
      return true;
    }
    deps_.ask_one(page->question(), AdminResponder([page = *page, responder](wire::Answer&& answer) {
                    Respond(responder, page.Finish(ResponseIn(std::move(answer))));
                  }));
    return true;
  }
  if (!context.has_map() || context.record.has_foreign_state()) return false;
  const std::string where = KeyElsewhere(context, scope.keys, self());
  // A run that has ended stays on the node that had its key then.
  if (!where.empty() && wire::Unwrapped(question.request()).has_show_run()) return false;
  absl::Status here;
  for (const std::string& key : scope.keys) here.Update(CheckNotMoving(context, key));
  if (!where.empty()) here.Update(absl::FailedPreconditionError(where));
  if (!here.ok()) responder.Fail(here);
  return !here.ok();
}

void PartitionRedirects::AskStatus(const wire::Question& question, const AdminResponder& responder) {
  std::set<std::string> nodes;
  for (PartitionedApplication* application : deps_.partitions.All())
    nodes.merge(NodesInStatus(application->context()));
  nodes.erase(self());
  std::vector<wire::Question> questions{QuestionFor(question, {"", self()})};
  for (const std::string& node : nodes) {
    questions.push_back(QuestionFor(question, {"", node}));
    questions.back().mutable_request()->mutable_status()->set_only_partitioned(true);
  }
  questions_.Ask(questions, kStatusPatience, [this, nodes, responder](NodeQuestions::Answers& answers) {
    StatusByNode statuses;
    auto answer = answers.begin();
    if (!answer->ok()) return responder.Fail(answer->status());
    admin::Response response = **answer;
    statuses[self()] = response.status();
    for (const std::string& node : nodes) {
      ++answer;
      statuses[node] =
          answer->ok() ? absl::StatusOr<admin::NodeStatus>((*answer)->status()) : answer->status();
    }
    AddPartitionTotals(deps_.partitions, statuses, *response.mutable_status());
    responder.Answer(std::move(response));
  });
}

void PartitionRedirects::AskOwner(const wire::Question& question, const RequestScope& scope,
                                  const PartitionContext& context, const AdminResponder& responder) {
  const storage::Partition& partition = PartitionWith(context, scope.keys.empty() ? "" : scope.keys.front());
  const ApplicationPart owner{context.name, partition.owner()};
  if (const std::string where = KeyElsewhere(context, scope.keys, owner.node); !where.empty())
    return responder.Fail(absl::OutOfRangeError(where + "; one request can name only the keys of one node"));
  const bool has_been_elsewhere = partition.epoch() > 1 || context.record.holders_size() > 1;
  if (has_been_elsewhere && wire::Unwrapped(question.request()).has_show_run())
    return Search(question, owner, PartsOf(context.name), responder);
  questions_.Ask({QuestionFor(question, owner)}, kLongPatience, [responder](NodeQuestions::Answers& answers) {
    Respond(responder, std::move(answers.front()));
  });
}

void PartitionRedirects::AskEveryNode(const wire::Question& question, const ApplicationParts& parts,
                                      const AdminResponder& responder) {
  questions_.Ask(QuestionsFor(question, parts), kShortPatience,
                 [parts, responder](NodeQuestions::Answers& answers) {
                   Respond(responder, JoinChanges(parts, answers));
                 });
}

void PartitionRedirects::Search(const wire::Question& question, const ApplicationPart& first,
                                ApplicationParts others, const AdminResponder& responder) {
  others.erase(first);
  const auto ask_others = [this, question, others, responder](NodeQuestions::Answers& first_answers) {
    absl::StatusOr<admin::Response>& best = first_answers.front();
    if (!MayBeElsewhere(best)) return Respond(responder, std::move(best));
    questions_.Ask(QuestionsFor(question, others), kShortPatience,
                   [best, others, responder](NodeQuestions::Answers& answers) {
                     Respond(responder, BestAnswer(best, others, answers));
                   });
  };
  questions_.Ask({QuestionFor(question, first)}, kLongPatience, ask_others);
}

uint64_t PartitionRedirects::SumOfEpochs(const std::string& application) const {
  uint64_t sum = 0;
  for (const PartitionContext* context : Covered(application)) {
    for (const storage::Partition& partition : context->record.partitions()) sum += partition.epoch();
  }
  return sum;
}

// What moves between the visits to two nodes would be missed.
absl::Status PartitionRedirects::CheckMayChange(const std::string& application, const PartPage& page) const {
  if (page.part().name.empty()) return absl::OkStatus();
  for (const ApplicationPart& part : PartsOf(application)) {
    if (part.node != self() && !deps_.network.routing_table().IsReachable(part.node))
      return PartMissing(part, absl::UnavailableError("it cannot be reached"));
  }
  for (const PartitionContext* context : Covered(application)) {
    const admin::PartitionMap map = FullMap(*context);
    if (std::ranges::all_of(map.partitions(), &std::string::empty,
                            &admin::PartitionMap::Partition::moving_to))
      continue;
    return absl::UnavailableError(
        absl::StrCat("partitions of application \"", context->name,
                     "\" are moving, so messages could be missed; repeat this afterwards, or name a node"));
  }
  if (page.first_epochs() == SumOfEpochs(application)) return absl::OkStatus();
  return absl::UnavailableError(
      "a partition has moved meanwhile, so messages may have been missed; repeat this");
}

void PartitionRedirects::AskNextPart(const wire::Question& question, const std::string& application,
                                     const AdminResponder& responder) {
  // Even a node that only sends has the calls that are delayed, or wait for a move.
  ApplicationParts parts = PartsOf(application);
  if (application.empty() || !HoldingQueuesOf(deps_.queues, application).empty())
    parts.insert({application, self()});
  const absl::StatusOr<PartPage> page = PartPage::For(question, parts, SumOfEpochs(application));
  if (!page.ok()) return responder.Fail(page.status());
  const bool reads = IsReadOnly(question.request());
  if (absl::Status allowed = reads ? absl::OkStatus() : CheckMayChange(application, *page); !allowed.ok())
    return responder.Fail(allowed);
  if (!page->question().has_request()) return Respond(responder, page->Finish(admin::Response()));

  const bool may_skip = reads && wire::Unwrapped(question.request()).allow_partial();
  const auto finish = [this, page = *page, may_skip, responder](NodeQuestions::Answers& answers) {
    absl::StatusOr<admin::Response>& answer = answers.front();
    if (page.part().node != self() && IsUnanswered(answer.status())) {
      if (!may_skip) return Respond(responder, PartMissing(page.part(), answer.status()));
      answer = WithoutPart(page.part(), answer.status());
    }
    Respond(responder, page.Finish(std::move(answer)));
  };
  questions_.Ask({page->question()}, may_skip ? kShortPatience : kLongPatience, finish);
}

}  // namespace waybill::core
