#include "broker/core/routing/topic_tree.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_join.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

class TopicTreeTest : public ::testing::Test {
 protected:
  std::string OneOf(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }

  std::string RandomName(const std::vector<std::string>& words, const std::vector<std::string>& last_words) {
    std::vector<std::string> parts(random_() % 4);
    for (std::string& part : parts) part = OneOf(words);
    parts.push_back(OneOf(last_words));
    return absl::StrJoin(parts, ".");
  }

  void ReplaceSomeSubscriptions() {
    const std::string subscriber = OneOf({"A", "B", "C", "D", "E"});
    std::vector<wire::Subscription>& subscriptions = subscriptions_[subscriber];
    subscriptions.resize(random_() % 4);
    for (wire::Subscription& subscription : subscriptions) {
      subscription.set_pattern(RandomName({"a", "b", "*"}, {"a", "b", "*", "#"}));
      subscription.set_method(OneOf({"", "", "Paid"}));
    }
    tree_.Set(subscriber, subscriptions);
  }

  std::vector<std::string> MatchOneByOne(const std::string& topic, const std::string& method) const {
    std::vector<std::string> found;
    const auto matches = [&](const wire::Subscription& subscription) {
      return wire::TopicMatches(subscription.pattern(), topic) &&
             (subscription.method().empty() || subscription.method() == method);
    };
    for (const auto& [subscriber, subscriptions] : subscriptions_) {
      if (std::ranges::any_of(subscriptions, matches)) found.push_back(subscriber);
    }
    return found;
  }

  TopicTree tree_;

 private:
  std::mt19937_64 random_;
  std::map<std::string, std::vector<wire::Subscription>> subscriptions_;
};

TEST_F(TopicTreeTest, ItAgreesWithTopicMatchesWhileSubscriptionsChange) {
  for (int step = 0; step < 5000; ++step) {
    if (step % 5 == 0) ReplaceSomeSubscriptions();
    const std::string topic = RandomName({"a", "b", "ab"}, {"a", "b"});
    const std::string method = OneOf({"", "Paid", "Shipped"});
    ASSERT_EQ(tree_.Match(topic, method), MatchOneByOne(topic, method)) << topic << " " << method;
  }
}

}  // namespace
}  // namespace waybill::core
