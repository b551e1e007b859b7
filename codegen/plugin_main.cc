#include <cstdio>
#include <string>

#include "codegen/generator.h"
#include "google/protobuf/compiler/plugin.h"

int main(int argc, char** argv) {
  // A plugin's reply has no place for warnings, but protoc leaves standard error to it.
  const waybill::codegen::Generator generator(
      [](const std::string& warning) { std::fprintf(stderr, "%s\n", warning.c_str()); });
  return google::protobuf::compiler::PluginMain(argc, argv, &generator);
}
