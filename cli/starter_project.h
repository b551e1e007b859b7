// What `waybill new` writes, with the project's name in place of @NAME@.
#pragma once

#include <array>
#include <string_view>

namespace waybill::cli {

struct StarterFile {
  std::string_view name;
  std::string_view text;
};

inline constexpr std::array kStarterProject{
    StarterFile{"CMakeLists.txt", R"file(cmake_minimum_required(VERSION 3.25)
project("@NAME@" LANGUAGES C CXX)

find_package(waybill REQUIRED)
waybill_generate(greeter_api PROTOS greeter.proto)

add_executable(service service.cc)
target_link_libraries(service PRIVATE greeter_api)

add_executable(caller caller.cc)
target_link_libraries(caller PRIVATE greeter_api)
)file"},

    StarterFile{"greeter.proto", R"file(syntax = "proto3";

package hello;

import "google/protobuf/empty.proto";

service Greeter {
  // Returns Empty, so it is one-way: the call waits on disk until the service runs.
  rpc LeaveNote(Note) returns (google.protobuf.Empty);

  // Returns an answer, so it is direct: the call fails at once unless the service runs.
  rpc Greet(Person) returns (Greeting);
}

message Note {
  string text = 1;
}

message Person {
  string name = 1;
}

message Greeting {
  string text = 1;
}
)file"},

    StarterFile{"service.cc", R"file(#include <iostream>

#include "greeter.waybill.h"

class Greeter final : public hello::GreeterSkeleton {
 public:
  absl::Status LeaveNote(waybill::Context& context, const hello::Note& note) override {
    std::cout << "note from " << context.caller().application() << ": " << note.text() << std::endl;
    return absl::OkStatus();
  }

  absl::StatusOr<hello::Greeting> Greet(waybill::Context&, const hello::Person& person) override {
    hello::Greeting greeting;
    greeting.set_text("Hello, " + person.name() + "!");
    return greeting;
  }
};

int main(int argc, char** argv) {
  Greeter greeter;
  return waybill::ServiceApplication("@NAME@").Add(greeter).Run(argc, argv);
}
)file"},

    StarterFile{"caller.cc", R"file(#include <iostream>

#include "greeter.waybill.h"

absl::Status Visit(const std::string& name) {
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Visitor");
  if (!client.ok()) return client.status();
  const hello::GreeterProxy greeter(*client, "@NAME@");

  hello::Note note;
  note.set_text(name + " was here");
  if (absl::Status stored = greeter.LeaveNote(note); !stored.ok()) return stored;
  std::cout << "The note is on disk." << std::endl;

  hello::Person person;
  person.set_name(name);
  const absl::StatusOr<hello::Greeting> greeting = greeter.Greet(person);
  if (greeting.ok()) std::cout << greeting->text() << std::endl;
  return greeting.status();
}

int main(int argc, char** argv) {
  const absl::Status status = Visit(argc > 1 ? argv[1] : "world");
  if (!status.ok()) std::cerr << status.message() << std::endl;
  return status.ok() ? 0 : 1;
}
)file"},

    StarterFile{"README.md", R"file(# @NAME@

A Waybill service and its caller. `greeter.proto` declares the methods, `service.cc` handles them, and
`caller.cc` calls them.

```sh
cmake -B build && cmake --build build
waybill broker &
build/caller      # the note is stored; the greeting fails, since the service is not running
build/service &   # prints the note that waited for it
build/caller      # Hello, world!
waybill call @NAME@ hello.Greeter/Greet '{"name": "shell"}'
```

If CMake cannot find Waybill, add `-DCMAKE_PREFIX_PATH=` and the folder that it is installed in.
)file"},

    StarterFile{".gitignore", "/build/\n/waybill-data/\n"},
};

}  // namespace waybill::cli
