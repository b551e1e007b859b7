// How a schema's names are spelled in C++.
#pragma once

#include <string>

namespace waybill::codegen {

bool IsKeyword(const std::string& name);

// The keywords that protoc 3.21 does not know, and so leaves in its output unescaped.
bool IsRecentKeyword(const std::string& name);

// An rpc's own name, with a final '_' if that is a keyword or a standard macro.
std::string FunctionName(const std::string& rpc);

// "kSendSms", for "SendSms" or "send_sms".
std::string ConstantName(const std::string& rpc);

// The name that protoc gives to the descriptor of the file "shop/mail.proto".
std::string DescriptorTableName(const std::string& file);

}  // namespace waybill::codegen
