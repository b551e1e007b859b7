#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "waybill/message.pb.h"

namespace waybill::core {

// Finds the subscribers of a topic, in a time that does not depend on the subscriptions that do not match.
class TopicTree {
 public:
  // Replaces all subscriptions of one subscriber.
  void Set(const std::string& subscriber, std::vector<wire::Subscription> subscriptions);
  // In order, each once. `method` is the event's.
  std::vector<std::string> Match(std::string_view topic, const std::string& method) const;

 private:
  // One word of a pattern, which may be '*' or '#'.
  struct Word {
    std::map<std::string, Word, std::less<>> next;
    // The patterns that end here: the method that each is for, if any, and its subscriber.
    std::set<std::pair<std::string, std::string>> subscribers;
  };
  using Words = std::span<const std::string>;

  static void Remove(Word& word, Words rest, const std::pair<std::string, std::string>& subscriber);
  static void Collect(const Word& word, Words rest, const std::string& method, std::set<std::string>& found);

  Word root_;
  std::map<std::string, std::vector<wire::Subscription>> by_subscriber_;
};

}  // namespace waybill::core
