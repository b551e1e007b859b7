#include "broker/core/routing/topic_tree.h"

#include "absl/strings/str_split.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

std::vector<std::string> WordsOf(std::string_view text) { return absl::StrSplit(wire::Absl(text), '.'); }

}  // namespace

void TopicTree::Set(const std::string& subscriber, std::vector<wire::Subscription> subscriptions) {
  // Another node's profile may hold anything.
  std::erase_if(subscriptions,
                [](const wire::Subscription& one) { return !wire::CheckTopicPattern(one.pattern()).ok(); });
  if (const auto before = by_subscriber_.extract(subscriber)) {
    for (const wire::Subscription& old : before.mapped())
      Remove(root_, WordsOf(old.pattern()), {old.method(), subscriber});
  }
  for (const wire::Subscription& subscription : subscriptions) {
    Word* word = &root_;
    for (const std::string& text : WordsOf(subscription.pattern())) word = &word->next[text];
    word->subscribers.emplace(subscription.method(), subscriber);
  }
  if (!subscriptions.empty()) by_subscriber_.emplace(subscriber, std::move(subscriptions));
}

void TopicTree::Remove(Word& word, Words rest, const std::pair<std::string, std::string>& subscriber) {
  if (rest.empty()) return static_cast<void>(word.subscribers.erase(subscriber));
  const auto next = word.next.find(rest.front());
  if (next == word.next.end()) return;
  Remove(next->second, rest.subspan(1), subscriber);
  if (next->second.next.empty() && next->second.subscribers.empty()) word.next.erase(next);
}

void TopicTree::Collect(const Word& word, Words rest, const std::string& method,
                        std::set<std::string>& found) {
  const auto follow = [&](std::string_view text, Words after) {
    if (const auto next = word.next.find(text); next != word.next.end())
      Collect(next->second, after, method, found);
  };
  follow("#", {});
  if (!rest.empty()) {
    follow(rest.front(), rest.subspan(1));
    return follow("*", rest.subspan(1));
  }
  for (const std::string& wanted : {std::string(), method}) {
    for (auto next = word.subscribers.lower_bound({wanted, ""});
         next != word.subscribers.end() && next->first == wanted; ++next)
      found.insert(next->second);
  }
}

std::vector<std::string> TopicTree::Match(std::string_view topic, const std::string& method) const {
  std::set<std::string> found;
  Collect(root_, WordsOf(topic), method, found);
  return {found.begin(), found.end()};
}

}  // namespace waybill::core
