// The schemas whose C++ is already in the protobuf and Waybill libraries, taken from those libraries.
#pragma once

#include <string>

#include "codegen/protobuf_version.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor_database.h"

namespace waybill::codegen {

// Returns null for any other file, even one that is linked into this program.
const google::protobuf::FileDescriptor* FindProvidedFile(ProtoText name);

// Offers the provided files, by name only.
class ProvidedFiles final : public google::protobuf::DescriptorDatabase {
 public:
  using FileProto = google::protobuf::FileDescriptorProto;

  bool FindFileByName(ProtoText name, FileProto* output) override;
  bool FindFileContainingSymbol(ProtoText, FileProto*) override { return false; }
  bool FindFileContainingExtension(ProtoText, int, FileProto*) override { return false; }
};

}  // namespace waybill::codegen
