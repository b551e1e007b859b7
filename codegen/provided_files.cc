#include "codegen/provided_files.h"

#include "waybill/admin.pb.h"
#include "waybill/builtin.pb.h"
#include "waybill/message.pb.h"
#include "waybill/options.pb.h"
#include "waybill/wire.pb.h"

namespace waybill::codegen {

namespace pb = google::protobuf;

const pb::FileDescriptor* FindProvidedFile(ProtoText name) {
  if (name.starts_with("google/protobuf/")) return pb::DescriptorPool::generated_pool()->FindFileByName(name);
  // Naming a message of each file also makes the linker keep that file.
  for (const pb::Descriptor* message :
       {FieldRules::descriptor(), wire::HostedService::descriptor(), wire::Frame::descriptor(),
        wire::Turn::descriptor(), admin::MessageReport::descriptor(), Fault::descriptor()}) {
    if (message->file()->name() == name) return message->file();
  }
  return nullptr;
}

bool ProvidedFiles::FindFileByName(ProtoText name, FileProto* output) {
  const pb::FileDescriptor* file = FindProvidedFile(name);
  if (file == nullptr) return false;
  file->CopyTo(output);
  return true;
}

}  // namespace waybill::codegen
