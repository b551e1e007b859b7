// Sorts dead letters into groups that are likely to have one cause.
#pragma once

#include <map>
#include <string>

#include "broker/storage/records/found_message.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// "CODE: message", or nothing for a letter without an error.
std::string LastErrorText(const records::QueuedMessage& letter);

// The same, shortened, and with '*' for each quoted value and each word that has a digit or an '@'. A number
// after a word such as "HTTP" or "code" names the cause, and stays.
std::string ErrorPattern(const records::QueuedMessage& letter);

std::string GroupIdOf(const records::FoundMessage& letter);

// Counts letters into the groups of a response.
class GroupCounter {
 public:
  explicit GroupCounter(admin::Response& response) : response_(response) {}

  void Add(const records::FoundMessage& letter);

 private:
  admin::Response& response_;
  std::map<std::string, admin::DeadLetterGroup*> groups_;
};

}  // namespace waybill::core
