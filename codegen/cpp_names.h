// How a schema's names are spelled in C++.
#pragma once

#include <string>

#include "codegen/protobuf_version.h"

namespace waybill::codegen {

bool IsKeyword(ProtoText name);

// The keywords that protoc 3.21 does not know, and so leaves in its output unescaped.
bool IsRecentKeyword(ProtoText name);

// An rpc's own name, with a final '_' if that is a keyword or a standard macro.
std::string FunctionName(ProtoText rpc);

// "kSendSms", for "SendSms" or "send_sms".
std::string ConstantName(ProtoText rpc);

// The name that protoc gives to the descriptor of the file "shop/mail.proto".
std::string DescriptorTableName(ProtoText file);

}  // namespace waybill::codegen
