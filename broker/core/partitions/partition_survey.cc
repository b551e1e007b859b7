#include "broker/core/partitions/partition_survey.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/common/digest.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/reader.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr Millis kSurveyHandlerCheckInterval = 20;
constexpr Millis kComparisonPause = 10'000;

// The keys of the runs come first in the store, and then those with state.
Control::Keys ReadKeysInUse(records::Reader& reader, const std::string& application,
                            const std::string& cursor) {
  constexpr size_t kKeysPerAnswer = 8192;
  constexpr size_t kBytesPerAnswer = size_t{48} << 10;
  const std::string states = records::StateKey(application, "");
  const bool reads_runs = cursor < states;
  const std::string prefix = reads_runs ? records::Prefix(records::Kind::kRun, application) : states;
  const records::Range range{.begin = std::max(prefix, cursor),
                             .end = records::PrefixEnd(prefix),
                             .max_keys = kKeysPerAnswer,
                             .max_bytes = kBytesPerAnswer};
  Control::Keys page;
  const std::optional<std::string> next =
      reader.Scan(range, [&](std::string_view key, std::string_view value) {
        page.add_keys(reads_runs ? records::UserKeyOf(key) : std::string(key.substr(states.size())));
        return key.size() + (value.size() / 128);
      });
  page.set_cursor(next.value_or(reads_runs ? states : ""));
  return page;
}

}  // namespace

uint64_t PartitionSurvey::Declaration() const {
  return Digest(
      {absl::StrCat(context_.declared->partitions(), " ", absl::StrJoin(context_.declared->nodes(), " "))});
}

void PartitionSurvey::OnSettingsChanged() {
  has_data_.reset();
  comparison_.reset();
  next_comparison_ = 0;
  context_.deps.alarms.Clear(std::exchange(refusal_, {}));
}

bool PartitionSurvey::Describe(wire::PartitionAdvert& advert) const {
  if (!has_data_) return false;
  advert.set_declaration(Declaration());
  advert.set_has_data(*has_data_);
  advert.add_stores(context_.record.store());
  advert.mutable_map()->set_waiting_for(refusal_);
  return true;
}

std::string PartitionSurvey::FirstMissingNode() const {
  for (const std::string& node : context_.declared->nodes()) {
    const wire::PartitionAdvert* advert = context_.AdvertOf(node);
    const bool is_ready = node == context_.self()
                              ? has_data_.has_value()
                              : advert != nullptr && advert->declaration() == Declaration();
    if (!is_ready) return node;
  }
  return "";
}

std::string PartitionSurvey::FirstLeaf() const {
  const auto& nodes = context_.declared->nodes();
  const auto leaf =
      std::ranges::find_if(nodes, [&](const std::string& node) { return context_.IsLeaf(node); });
  return leaf == nodes.end() ? "" : *leaf;
}

std::string PartitionSurvey::WaitingFor() const {
  if (const std::string node = FirstMissingNode(); !node.empty()) {
    return absl::StrCat("node \"", node,
                        "\" must be connected, run release 0.2 or later, have the same `partitions` and "
                        "`nodes` in its file, and end its running handlers");
  }
  const std::string& refusal =
      is_first_node() ? refusal_ : context_.AdvertOf(context_.declared->nodes(0))->map().waiting_for();
  return refusal.empty() ? "the nodes are comparing their keys" : refusal;
}

std::vector<std::string> PartitionSurvey::Holders() const {
  std::vector<std::string> holders;
  for (const std::string& node : context_.declared->nodes()) {
    if (node == context_.self() ? has_data_.value_or(false) : context_.AdvertOf(node)->has_data())
      holders.push_back(node);
  }
  return holders;
}

void PartitionSurvey::Step(Wakeup& wakeup) {
  if (!context_.Lists(context_.self())) return;
  const Millis now = context_.deps.now.steady;
  if (!has_data_) {
    if (!context_.DrainHandlers(std::nullopt)) return wakeup.AtSteady(now + kSurveyHandlerCheckInterval);
    Application& application = context_.application();
    has_data_ = application.has_state_or_runs() || !application.queue().empty();
    context_.record.set_surveyed(true);
    context_.MarkUnsaved();
  }
  if (!is_first_node() || !FirstMissingNode().empty()) return;
  if (const std::string leaf = FirstLeaf(); !leaf.empty())
    return Refuse(absl::StrCat(
        "node \"", leaf,
        "\" is a leaf, and can own no partition; set `leaf = false`, or take it out of `nodes`"));
  std::vector<std::string> holders = Holders();
  if (holders.size() < 2) return MakeMap(holders);
  const RoutingTable& table = context_.deps.network.routing_table();
  const auto is_up = [&](const std::string& node) {
    return node == context_.self() || table.IsReachable(node);
  };
  if (now >= next_comparison_ && std::ranges::all_of(holders, is_up)) {
    comparison_ = Comparison{.id = context_.deps.random(), .holders = std::move(holders)};
    AskForKeys("");
  }
  wakeup.AtSteady(next_comparison_ > now ? next_comparison_ : now + kComparisonPause);
}

void PartitionSurvey::AskForKeys(const std::string& cursor) {
  Control control = context_.NewControl(0, comparison_->id);
  control.mutable_list_keys()->set_cursor(cursor);
  context_.Send(comparison_->holders[comparison_->next], control);
  next_comparison_ = context_.deps.now.steady + kComparisonPause;
}

void PartitionSurvey::OnListKeys(const Control& control, const std::string& from) {
  if (!has_data_ || !context_.Lists(from)) return;
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [application = context_.name, cursor = control.list_keys().cursor()](records::Reader& reader) {
        return ReadKeysInUse(reader, application, cursor);
      },
      [this, from, id = control.transfer()](Control::Keys& page) {
        Control answer = context_.NewControl(0, id);
        *answer.mutable_keys() = std::move(page);
        context_.Send(from, answer);
      });
}

void PartitionSurvey::OnKeys(const Control& control, const std::string& from) {
  if (!comparison_ || comparison_->id != control.transfer() ||
      comparison_->holders[comparison_->next] != from)
    return;
  for (const std::string& key : control.keys().keys()) {
    const size_t holder = comparison_->seen.try_emplace(Digest({key}), comparison_->next).first->second;
    if (holder != comparison_->next) {
      return Refuse(absl::StrCat("the key ", wire::Quoted(key), " has state or a run on both \"",
                                 comparison_->holders[holder], "\" and \"", from,
                                 "\"; drop one of them, or take `partitions` out of the file"));
    }
  }
  if (!control.keys().cursor().empty() || ++comparison_->next < comparison_->holders.size())
    return AskForKeys(control.keys().cursor());
  const std::vector<std::string> holders = std::move(comparison_->holders);
  comparison_.reset();
  if (FirstMissingNode().empty() && Holders() == holders) MakeMap(holders);
}

void PartitionSurvey::Refuse(const std::string& why) {
  comparison_.reset();
  std::string refusal = absl::StrCat("application \"", context_.name, "\" cannot be partitioned: ", why);
  if (refusal == refusal_) return;
  context_.deps.alarms.Clear(std::exchange(refusal_, std::move(refusal)));
  context_.deps.alarms.Raise(refusal_);
  context_.owner.Schedule();
}

void PartitionSurvey::MakeMap(const std::vector<std::string>& holders) {
  const auto& nodes = context_.declared->nodes();
  wire::PartitionAdvert advert;
  advert.set_map_id(context_.deps.random() | 1);
  advert.mutable_holders()->Assign(holders.begin(), holders.end());
  for (const std::string& node : nodes) {
    node == context_.self() ? advert.add_stores(context_.record.store())
                            : advert.mutable_stores()->MergeFrom(context_.AdvertOf(node)->stores());
  }
  for (int number = 0; std::cmp_less(number, context_.declared->partitions()); ++number) {
    admin::PartitionMap::Partition& partition = *advert.mutable_map()->add_partitions();
    partition.set_owner(holders.size() == 1 ? holders[0] : nodes[number % nodes.size()]);
    partition.set_epoch(1);
  }
  OnSettingsChanged();
  AdoptMap(context_, advert);
}

}  // namespace waybill::core
