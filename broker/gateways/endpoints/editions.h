// Protocol Buffers 3.21 cannot read a file that is written in an edition. These functions rewrite one in an
// older syntax with the same encoding.
#pragma once

#include "google/protobuf/descriptor.pb.h"

namespace waybill::endpoints {

inline bool UsesEditions(const google::protobuf::FileDescriptorProto& file) {
  return file.syntax() == "editions";
}

// Keeps presence and open enums. The result is invalid if the file uses what only proto2 has, such as default
// values, required fields or extension ranges.
google::protobuf::FileDescriptorProto ToProto3(google::protobuf::FileDescriptorProto file);

// Every field gets presence, and every enum is closed.
google::protobuf::FileDescriptorProto ToProto2(google::protobuf::FileDescriptorProto file);

}  // namespace waybill::endpoints
