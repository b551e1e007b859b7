// The changes between two versions of a message type that make one misread what the other wrote.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "google/protobuf/descriptor.h"

namespace waybill::core {

// Each is a sentence, such as "shop.Bill.cents changes from int32 to shop.Money".
using Changes = std::set<std::string>;

// Finds the changes that could affect any value of a type, or of the types within it.
class TypeComparison {
 public:
  void Compare(const google::protobuf::Descriptor& before, const google::protobuf::Descriptor& after);
  const Changes& changes() const { return changes_; }

 private:
  std::set<std::pair<const google::protobuf::Descriptor*, const google::protobuf::Descriptor*>> compared_;
  Changes changes_;
};

// Adds the changes that affect this encoded value. `before` is null if the writer's type is unknown.
void AddChangesInValue(std::string_view value, const google::protobuf::Descriptor* before,
                       const google::protobuf::Descriptor& after, Changes& changes);

// The field marked (waybill.field).key, or null.
const google::protobuf::FieldDescriptor* FindKeyField(const google::protobuf::Descriptor& type);
// Adds a change of that field.
void AddKeyChange(const google::protobuf::Descriptor& before, const google::protobuf::Descriptor& after,
                  Changes& changes);

}  // namespace waybill::core
