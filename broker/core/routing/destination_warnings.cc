#include "broker/core/routing/destination_warnings.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/core/common/suggestion.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

std::string WithoutDigits(std::string name) {
  std::erase_if(name, absl::ascii_isdigit);
  return name;
}

// Short names, and names that differ only in a number, are near each other on purpose.
std::string NearestLikelyName(const std::string& name, std::vector<std::string> known) {
  constexpr size_t kShortestName = 4;
  constexpr size_t kShortestForTwoTypos = 6;
  const auto is_unlikely = [&](const std::string& other) {
    if (std::max(name.size(), other.size()) < kShortestName || WithoutDigits(other) == WithoutDigits(name))
      return true;
    const bool is_reordered = std::ranges::is_permutation(name, other);
    return wire::EditDistance(name, other) > (name.size() >= kShortestForTwoTypos || is_reordered ? 2 : 1);
  };
  std::erase_if(known, is_unlikely);
  return wire::DidYouMean(name, known);
}

}  // namespace

DestinationWarnings::DestinationWarnings(const Deps& deps) : deps_(deps) { deps.network.Subscribe(*this); }

const std::map<std::string, std::string>& DestinationWarnings::Elsewhere() {
  if (!std::exchange(is_stale_, false)) return elsewhere_;
  elsewhere_.clear();
  for (const auto& [node, profile] : deps_.network.adverts().profiles()) {
    for (const wire::Profile::Application& application : profile.applications()) {
      if (node != deps_.settings.node && !application.unclaimed())
        elsewhere_.try_emplace(application.name(), node);
    }
  }
  return elsewhere_;
}

bool DestinationWarnings::IsUnclaimed(const Destination& destination) {
  if (destination.application == wire::kBrokerName) return false;
  if (destination.node == deps_.settings.node) {
    const Application* application = deps_.applications.Find(destination.application);
    return application != nullptr && !application->is_claimed();
  }
  const Adverts& adverts = deps_.network.adverts();
  const wire::Profile::Application* hosted =
      adverts.FindApplication(destination.node, destination.application);
  return hosted == nullptr ? adverts.profiles().contains(destination.node) : hosted->unclaimed();
}

std::string DestinationWarnings::For(const Destination& destination) {
  if (!IsUnclaimed(destination)) return "";
  const std::string& name = destination.application;
  const Application* here = deps_.applications.Find(name);
  std::string host = here != nullptr && here->is_claimed() ? deps_.settings.node : "";
  if (const auto found = Elsewhere().find(name); host.empty() && found != elsewhere_.end())
    host = found->second;
  std::string hint = absl::StrCat("; did you mean \"", name, "@", host, "\"?");
  if (host.empty()) {
    std::vector<std::string> known =
        NamesNear(deps_.applications.all(), name, [](const Application& one) { return one.is_claimed(); });
    for (std::string& other : NamesNear(elsewhere_, name, [](const std::string& /*node*/) { return true; }))
      known.push_back(std::move(other));
    hint = NearestLikelyName(name, std::move(known));
  }
  if (hint.empty()) return "";
  return absl::StrCat("no instance of \"", name, "\" has ever run on node \"", destination.node,
                      "\", so its messages may wait for ever", hint);
}

const std::string& DestinationWarnings::OnSend(const Destination& destination) {
  constexpr Millis kAnswerLife = 1000;
  if (deps_.now.steady >= answers_until_) {
    answers_.clear();
    answers_until_ = deps_.now.steady + kAnswerLife;
  }
  const auto [answer, is_new] = answers_[destination.node].try_emplace(destination.application);
  if (!is_new) return answer->second;
  answer->second = For(destination);
  if (!answer->second.empty()) log_.Warn(answer->second);
  return answer->second;
}

}  // namespace waybill::core
