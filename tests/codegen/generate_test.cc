// The generator's function API: what it writes, and what it refuses.
#include "codegen/generate.h"

#include <stdlib.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "codegen/encoded_schema.h"
#include "codegen/protobuf_version.h"
#include "codegen/schema_limits.h"
#include "gmock/gmock.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace waybill::codegen {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

const fs::path kGolden = WAYBILL_GOLDEN_DIR;

constexpr char kPreamble[] = R"(syntax = "proto3";
    import "google/protobuf/empty.proto";
    import "waybill/options.proto";
)";

std::string Read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  return (std::ostringstream() << file.rdbuf()).str();
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}

class GenerateTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = ::testing::TempDir() + "waybill generate XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root_ = name;
  }
  void TearDown() override { fs::remove_all(root_); }

  fs::path out() const { return root_ / "out"; }

  std::string Save(const std::string& name, const std::string& text) {
    fs::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name, std::ios::binary) << text;
    return root_ / name;
  }

  absl::StatusOr<Generated> Generate(const ProtoFiles& protos) {
    return GenerateFromFiles(protos, {.directory = out(), .mocks = true});
  }

  // The header that is generated from these declarations.
  std::string HeaderOf(const std::string& schema) {
    EXPECT_EQ(Generate({{Save("x.proto", kPreamble + schema)}}).status(), absl::OkStatus());
    return Read(out() / "x.waybill.h");
  }

  std::string RefusalOf(const std::string& schema) {
    const auto generated = Generate({{Save("x.proto", kPreamble + schema)}});
    EXPECT_EQ(generated.status().code(), absl::StatusCode::kInvalidArgument);
    EXPECT_FALSE(fs::exists(out()));
    return ErrorOf(generated);
  }

  // `set` is a FileDescriptorSet in text form.
  absl::StatusOr<Generated> GenerateFromPeer(const std::string& set) {
    pb::FileDescriptorSet parsed;
    EXPECT_TRUE(pb::TextFormat::ParseFromString(set, &parsed));
    return GenerateFromSchema(parsed.SerializeAsString(), {.directory = out()});
  }

  fs::path root_;
};

TEST_F(GenerateTest, MatchesTheGoldenFiles) {
  ASSERT_EQ(Generate({{kGolden / "mail.proto"}}).status(), absl::OkStatus());
  ASSERT_EQ(Generate({{kGolden / "shipping.proto"}}).status(), absl::OkStatus());
  for (const char* name : {"mail.waybill.h", "mail.waybill.cc", "mail.waybill_mock.h", "shipping.waybill.h",
                           "shipping.waybill.cc", "shipping.waybill_mock.h"}) {
    EXPECT_EQ(Read(out() / name), Read(kGolden / name))
        << "if this is meant, build the target refresh_golden";
  }
}

// Release 0.1 left all streaming methods out, and so accepted this file.
TEST_F(GenerateTest, OnlyWarnsOfAStreamingMethodThatItCannotHonour) {
  const auto generated = Generate({{Save("x.proto", std::string(kPreamble) + R"(message M {}
      service S {
        rpc Plain(M) returns (M);
        rpc plain(M) returns (stream M);
        rpc post(stream M) returns (M);
        rpc Up(stream M) returns (M) { option (waybill.method).delivery = PERSISTENT; }
        rpc Down(M) returns (stream M) { option (waybill.method).delivery = PERSISTENT; }
      })")}});
  ASSERT_EQ(generated.status(), absl::OkStatus());
  EXPECT_THAT(generated->warnings, ElementsAre(HasSubstr("S.plain is left out"),
                                               HasSubstr("S.post is left out"), HasSubstr("S.Up streams")));
  EXPECT_THAT(Read(out() / "x.waybill.h"),
              AllOf(HasSubstr(R"(S/Up", ::waybill::Delivery::kDirect)"),
                    HasSubstr(R"(S/Down", ::waybill::Delivery::kPersistent)"), Not(HasSubstr("kPost"))));
}

// A service with these rpcs, whose message K has a key and whose message M has none.
std::string ServiceWith(const std::string& rpcs) {
  return "message M {} message K { string id = 1 [(waybill.field).key = true]; } service S {" + rpcs + "}";
}

TEST_F(GenerateTest, RefusesAWorkflowThatCannotRun) {
  const auto refusal = [this](const std::string& types, const std::string& more) {
    return RefusalOf(
        ServiceWith("rpc W" + types + " { option (waybill.method) = { workflow: true " + more + " }; }"));
  };
  EXPECT_THAT(refusal("(M) returns (M)", ""), HasSubstr("rpc S.W is a workflow but M has no key"));
  EXPECT_THAT(refusal("(K) returns (stream M)", ""), HasSubstr("is a workflow but streams"));
  EXPECT_THAT(refusal("(K) returns (M)", "delivery: DIRECT"), HasSubstr("another delivery rule"));
  EXPECT_THAT(refusal("(K) returns (M)", "signal: true"), HasSubstr("also a signal"));
  EXPECT_THAT(refusal("(K) returns (google.protobuf.Empty)", "bulk: {}"), HasSubstr("also bulk"));
  EXPECT_THAT(refusal("(K) returns (M)", "signal_of: 'W'"), HasSubstr("has signal_of but is no signal"));
}

TEST_F(GenerateTest, ASignalNeedsOneWorkflow) {
  const std::string a = "rpc A(K) returns (M) { option (waybill.method).workflow = true; }";
  const std::string b = "rpc B(K) returns (M) { option (waybill.method).workflow = true; }";
  const auto signal = [](const std::string& more, const std::string& response = "google.protobuf.Empty") {
    return "rpc N(K) returns (" + response + ") { option (waybill.method) = { signal: true " + more + " }; }";
  };
  EXPECT_THAT(RefusalOf(ServiceWith(signal(""))), HasSubstr("is a signal but its service has no workflow"));
  EXPECT_THAT(RefusalOf(ServiceWith(a + b + signal(""))), HasSubstr("signal_of to one of A, B"));
  EXPECT_THAT(RefusalOf(ServiceWith(a + signal("signal_of: 'N'"))), HasSubstr("N is no workflow"));
  EXPECT_THAT(RefusalOf(ServiceWith(a + signal("", "M"))), HasSubstr("must return google.protobuf.Empty"));
  EXPECT_THAT(HeaderOf(ServiceWith("option (waybill.service).delivery = DIRECT;" + a + signal(""))),
              AllOf(HasSubstr("SignalMethod<::K> kN"), Not(HasSubstr("kDirect"))));
}

TEST_F(GenerateTest, WritesAllFourFilesWithoutAService) {
  const auto generated = GenerateFromFiles({{Save("x.proto", kPreamble)}}, {.directory = out()});
  ASSERT_EQ(generated.status(), absl::OkStatus());
  EXPECT_THAT(generated->files, ElementsAre(out() / "x.pb.cc", out() / "x.pb.h", out() / "x.waybill.cc",
                                            out() / "x.waybill.h"));
}

TEST_F(GenerateTest, NamesAFileByItsImportFolder) {
  Save("api/shop/item.proto", R"(syntax = "proto3"; import "waybill/builtin.proto"; message Item {})");
  const std::string cart = Save("api/shop/cart.proto", R"(syntax = "proto3"; import "shop/item.proto";)");
  EXPECT_THAT(ErrorOf(Generate({{cart}})), HasSubstr("shop/item.proto"));
  ASSERT_EQ(Generate({{cart}, {root_ / "api/shop/../"}}).status(), absl::OkStatus());
  EXPECT_TRUE(fs::exists(out() / "shop/cart.waybill.h"));
  EXPECT_FALSE(fs::exists(out() / "shop/item.waybill.h"));
}

TEST_F(GenerateTest, NamesWhatIsWrongWithItsInput) {
  EXPECT_THAT(RefusalOf("message M { Missing m = 1; }"),
              HasSubstr("x.proto:4:13: \"Missing\" is not defined"));
  EXPECT_THAT(ErrorOf(Generate({{root_ / "none.proto"}})),
              EndsWith("none.proto: not a file that can be read"));
  EXPECT_THAT(ErrorOf(Generate({{Save("a/y.proto", kPreamble), Save("b/y.proto", kPreamble)}})),
              HasSubstr("would both be known as y.proto"));
  Save("out", "a file in the folder's place");
  EXPECT_THAT(ErrorOf(Generate({{Save("z.proto", kPreamble)}})), HasSubstr("cannot create"));
}

TEST_F(GenerateTest, ByteOrderMarkAndCrlfChangeNothing) {
  const std::string clean = Read(kGolden / "mail.proto");
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : clean) saved += c == '\n' ? "\r\n" : std::string(1, c);
  ASSERT_EQ(Generate({{Save("mail.proto", saved)}}).status(), absl::OkStatus());
  EXPECT_EQ(Read(out() / "mail.waybill.h"), Read(kGolden / "mail.waybill.h"));
}

TEST_F(GenerateTest, WarnsOfAFileThatReadsAsOneComment) {
  ::testing::internal::CaptureStderr();
  const auto generated = Generate({{Save("x.proto", "// Mail\rsyntax = 'proto3';\rservice Mail {}\r")}});
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  ASSERT_EQ(generated.status(), absl::OkStatus());
  EXPECT_THAT(generated->warnings, ElementsAre(HasSubstr("lines must end in LF or CRLF")));
}

TEST_F(GenerateTest, CommentsCarryOverAndStayComments) {
  const std::string header = HeaderOf(
      "message M {} service S {\n"
      "// */ $x$ $Method$ Grüße\n// path\\ \n// one\r#error two\n// \u202Eturned\n"
      "rpc F(M) returns (M); }");
  EXPECT_THAT(header, HasSubstr("  // */ $x$ $Method$ Grüße\n"
                                "  // path\\ //\n"
                                "  // one\n"
                                "  // #error two\n"
                                "  //  turned\n"));
}

TEST_F(GenerateTest, RefusesCollisionsByNamingBoth) {
  EXPECT_THAT(RefusalOf("message M {} service S { rpc new(M) returns (M); rpc new_(M) returns (M); }"),
              HasSubstr("rpc S.new and rpc S.new_ both need the C++ name new_"));
  EXPECT_THAT(RefusalOf("message M {} service S { rpc get(M) returns (M); rpc Get(M) returns (M); }"),
              HasSubstr("rpc S.get and rpc S.Get both need the C++ name kGet"));
  EXPECT_THAT(RefusalOf("message M {} service S { rpc SProxy(M) returns (M); }"),
              HasSubstr("service S and rpc S.SProxy both"));
  EXPECT_THAT(RefusalOf("package p; message FooProxy {} service Foo {}"),
              HasSubstr("p.FooProxy and service p.Foo both"));
  EXPECT_THAT(RefusalOf("message A { message BSkeleton {} } service A_B {}"),
              HasSubstr("A.BSkeleton and service A_B both"));
  EXPECT_THAT(RefusalOf("service Foo {} service MockFoo {}"),
              HasSubstr("service Foo and service MockFoo both"));
}

TEST_F(GenerateTest, RefusesKeywordsThatProtocMistranslates) {
  EXPECT_THAT(RefusalOf("package shop.export.v1;"), HasSubstr("shop.export.v1: \"export\" is a C++ keyword"));
  EXPECT_THAT(RefusalOf("enum E { concept = 0; }"), HasSubstr("\"concept\" is a C++ keyword"));
#if WAYBILL_OLD_PROTOBUF
  EXPECT_THAT(RefusalOf("message M { message N { bool requires = 1; } }"),
              HasSubstr("field M.N.requires: \"requires\" is a C++ keyword"));
#else
  EXPECT_THAT(HeaderOf("message M { bool requires = 1; } service S { rpc F(M) returns (M); }"),
              HasSubstr("SProxy"));
#endif
}

std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

TEST_F(GenerateTest, RefusesDeepNestingWithoutCrashing) {
  constexpr int kLevels = 100'000;
  const std::string option = R"(import "google/protobuf/descriptor.proto"; message R { R r = 1; }
      extend google.protobuf.FileOptions { R r = 50000; } option (r))";
  for (const std::string& schema :
       {Repeat("message M {", kLevels) + Repeat("}", kLevels), Repeat("{ > ", kLevels),
        option + " = {" + Repeat("r {", kLevels) + Repeat("}", kLevels) + "};",
        option + " = {" + Repeat("r <", kLevels) + Repeat(">", kLevels) + "};",
        option + Repeat(".r", kLevels) + " = {};", "package a" + Repeat(".a", kLevels) + ";"}) {
    EXPECT_THAT(RefusalOf(schema), AllOf(HasSubstr("x.proto: line "), HasSubstr("nested more than 64 deep")));
  }
}

TEST_F(GenerateTest, BracketsInCommentsAndStringsAreNotNesting) {
  const std::string brackets = Repeat("{[<.", 100);
  EXPECT_THAT(
      HeaderOf("// " + brackets + "\nservice S { option (waybill.service).version = '" + brackets + "'; }"),
      HasSubstr("SProxy"));
}

TEST_F(GenerateTest, RefusesALargeFileAlsoAsAnImport) {
  Save("large.proto", std::string(kMaxProtoFileBytes + 1, ' '));
  EXPECT_THAT(RefusalOf("import 'large.proto';"), HasSubstr("large.proto: the file is larger than 8 MiB"));
}

TEST_F(GenerateTest, FollowsImportsUpToTheLimitOfFiles) {
  for (int i = 0; i < kMaxSchemaFiles; ++i)
    Save(std::to_string(i) + ".proto", "import public '" + std::to_string(i + 1) + ".proto';");
  Save(std::to_string(kMaxSchemaFiles) + ".proto", "");
  EXPECT_EQ(ParseProtoFiles({{root_ / "1.proto"}}).status(), absl::OkStatus());
  EXPECT_THAT(ErrorOf(ParseProtoFiles({{root_ / "0.proto"}})), HasSubstr("more than 1000 files"));
}

TEST_F(GenerateTest, FollowsAChainOfTypesUpToTheLimitOfMessages) {
  std::string chain = "syntax = 'proto3'; message M0 {}";
  for (int i = 1; i < kMaxSchemaMessages; ++i)
    chain += "message M" + std::to_string(i) + " { M" + std::to_string(i - 1) + " m = 1; }";
  const auto parsed = ParseProtoFiles({{Save("chain.proto", chain)}});
  ASSERT_EQ(parsed.status(), absl::OkStatus());
  pb::DescriptorPool pool;
  ASSERT_EQ(DecodeSchema(parsed->descriptor_set, pool).status(), absl::OkStatus());
  EXPECT_NE(pb::DynamicMessageFactory().GetPrototype(pool.FindMessageTypeByName("M9999")), nullptr);
  EXPECT_THAT(ErrorOf(ParseProtoFiles({{Save("chain.proto", chain + "message N {}")}})),
              HasSubstr("more than 10000 messages"));
}

TEST_F(GenerateTest, AnEncodedSchemaHasTheSameLimits) {
  const auto error_of = [&](const std::string& content) {
    return ErrorOf(GenerateFromPeer("file { name: 'x.proto' " + content + " }"));
  };
  EXPECT_THAT(error_of("package: 'a" + Repeat(".a", 64) + "'"), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(
      error_of("options { uninterpreted_option { aggregate_value: '" + Repeat("r {", 100'000) + "' } }"),
      HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(error_of(Repeat("message_type {}", kMaxSchemaMessages + 1)),
              HasSubstr("more than 10000 messages"));
  EXPECT_THAT(error_of(Repeat("} file {", kMaxSchemaFiles)), HasSubstr("more than 1000 files"));
}

TEST_F(GenerateTest, RefusesBadKeys) {
  const auto message_with = [](const std::string& field) {
    return "message M { " + field + " = 1 [(waybill.field).key = true]; }";
  };
  EXPECT_THAT(RefusalOf(message_with("double k")), HasSubstr("M.k cannot be a key: its type is double"));
  EXPECT_THAT(RefusalOf(message_with("repeated string k")), HasSubstr("M.k cannot be a key: it is repeated"));
  EXPECT_THAT(RefusalOf(message_with("map<int32, int32> k")), HasSubstr("M.k cannot be a key: it is a map"));
  EXPECT_THAT(RefusalOf(message_with("string a = 2 [(waybill.field).key = true]; string b")),
              HasSubstr("M has two keys, a and b"));
  EXPECT_THAT(RefusalOf("message M { string k = 1 [(waybill.field) = {key: true, sensitive: true}]; }"),
              HasSubstr("M.k cannot be a key: it is sensitive"));
}

TEST_F(GenerateTest, RefusesBadBulkOptions) {
  const auto bulk = [](const std::string& response, const std::string& limits) {
    return "message M {} service S { rpc F(M) returns (" + response + ") { option (waybill.method).bulk = {" +
           limits + "}; } }";
  };
  EXPECT_THAT(RefusalOf(bulk("M", "")), HasSubstr("S.F is bulk but returns M"));
  EXPECT_THAT(RefusalOf(bulk("google.protobuf.Empty", "max_messages: 10001")),
              HasSubstr("the most is 10000"));
  EXPECT_THAT(HeaderOf(bulk("google.protobuf.Empty", "max_messages: 10000")),
              HasSubstr("::std::vector<::M>"));
}

TEST_F(GenerateTest, RefusesTheLiteRuntime) {
  const std::string lite = Save("x.proto", R"(syntax = "proto3"; option optimize_for = LITE_RUNTIME;)");
  EXPECT_THAT(ErrorOf(Generate({{lite}})), HasSubstr("x.proto: optimize_for = LITE_RUNTIME"));
}

TEST_F(GenerateTest, EncodedSchemaGivesTheSameCodeAndSkipsProvidedFiles) {
  const auto schema = ParseProtoFiles({{kGolden / "mail.proto"}});
  ASSERT_EQ(schema.status(), absl::OkStatus());
  const auto generated = GenerateFromSchema(schema->descriptor_set, {.directory = out()});
  ASSERT_EQ(generated.status(), absl::OkStatus());
  EXPECT_THAT(generated->files, ElementsAre(out() / "mail.pb.cc", out() / "mail.pb.h",
                                            out() / "mail.waybill.cc", out() / "mail.waybill.h"));
  EXPECT_EQ(Read(out() / "mail.waybill.cc"), Read(kGolden / "mail.waybill.cc"));
}

TEST_F(GenerateTest, EncodedSchemaMayLeaveProvidedFilesOut) {
  EXPECT_EQ(GenerateFromPeer("file { name: 'x.proto' dependency: 'waybill/options.proto' }").status(),
            absl::OkStatus());
}

TEST_F(GenerateTest, MessagesInAPackageNamedStdCanSeeTheRealOne) {
  ASSERT_EQ(
      GenerateFromPeer("file { name: 'x.proto' package: 'a.std.v1' message_type { name: 'M' } }").status(),
      absl::OkStatus());
  EXPECT_THAT(Read(out() / "x.pb.h"), HasSubstr("namespace a::std {\nusing namespace ::std;\n}\n"));
}

TEST_F(GenerateTest, PeerCannotNameAFileOutsideTheOutputFolder) {
  for (const std::string& name : {std::string("../x.proto"), std::string("a/../../x.proto"),
                                  (root_ / "x.proto").string(), std::string()}) {
    EXPECT_THAT(ErrorOf(GenerateFromPeer("file { name: 'good.proto' } file { name: '" + name + "' }")),
                HasSubstr("is not a plain relative path"));
  }
  EXPECT_THAT(ErrorOf(GenerateFromPeer(R"(file { name: 'x"\n#error.proto' })")),
              HasSubstr("an #include cannot"));
  EXPECT_TRUE(fs::is_empty(root_));
}

TEST_F(GenerateTest, RefusesABrokenEncodedSchema) {
  EXPECT_THAT(ErrorOf(GenerateFromSchema("\xFF", {.directory = out()})), HasSubstr("is not an encoded"));
  EXPECT_THAT(ErrorOf(GenerateFromPeer("")), HasSubstr("has no file"));
  EXPECT_THAT(ErrorOf(GenerateFromPeer("file { name: 'x.proto' dependency: 'y.proto' }")),
              HasSubstr("y.proto"));
  EXPECT_THAT(ErrorOf(GenerateFromPeer("file { name: 'x.proto' } file { name: 'x' }")),
              HasSubstr("two files would both be generated as x.pb"));
  EXPECT_TRUE(fs::is_empty(root_));
}

// Reads rules as a dynamic caller does: from a pool built out of an encoded schema.
class CallRulesTest : public GenerateTest {
 protected:
  void Load(const std::string& schema) {
    const auto parsed = ParseProtoFiles({{Save("x.proto", kPreamble + schema)}});
    ASSERT_EQ(parsed.status(), absl::OkStatus());
    pb::FileDescriptorSet set;
    ASSERT_TRUE(set.ParseFromString(parsed->descriptor_set));
    for (const pb::FileDescriptorProto& file : set.file()) ASSERT_NE(pool_.BuildFile(file), nullptr);
  }

  CallRules RulesOf(const std::string& rpc) { return CallRulesOf(*pool_.FindMethodByName(rpc)).value(); }

  std::string Key(const std::string& rpc, const std::string& request_text) {
    pb::DynamicMessageFactory factory;
    const std::unique_ptr<pb::Message> request(
        factory.GetPrototype(pool_.FindMethodByName(rpc)->input_type())->New());
    EXPECT_TRUE(pb::TextFormat::ParseFromString(request_text, request.get()));
    return KeyOf(*request, RulesOf(rpc));
  }

  pb::DescriptorPool pool_;
};

TEST_F(CallRulesTest, MethodOverridesServiceOverridesReturnType) {
  ASSERT_NO_FATAL_FAILURE(Load(R"(message Empty {}
      service Plain { rpc Tell(Empty) returns (google.protobuf.Empty); rpc Ask(Empty) returns (Empty); }
      service Ruled {
        option (waybill.service).delivery = TRANSIENT;
        rpc Ask(Empty) returns (Empty);
        rpc Tell(Empty) returns (google.protobuf.Empty) { option (waybill.method).delivery = DIRECT; }
      })"));
  EXPECT_EQ(RulesOf("Plain.Tell").delivery, Delivery::kPersistent);
  EXPECT_EQ(RulesOf("Plain.Ask").delivery, Delivery::kDirect);
  EXPECT_EQ(RulesOf("Ruled.Ask").delivery, Delivery::kTransient);
  EXPECT_EQ(RulesOf("Ruled.Tell").delivery, Delivery::kDirect);
}

TEST_F(CallRulesTest, KeyIsTheFieldAsText) {
  ASSERT_NO_FATAL_FAILURE(Load(R"(
      message Text { string k = 1 [(waybill.field).key = true]; }
      message Number { sint32 k = 1 [(waybill.field).key = true]; }
      message Maybe { optional uint64 k = 1 [(waybill.field).key = true]; }
      message None { string k = 1; }
      service S {
        rpc T(Text) returns (None); rpc N(Number) returns (None);
        rpc M(Maybe) returns (None); rpc X(None) returns (None);
      })"));
  EXPECT_EQ(Key("S.T", "k: 'order-7'"), "order-7");
  EXPECT_EQ(Key("S.N", "k: -7"), "-7");
  EXPECT_EQ(Key("S.N", ""), "0");
  EXPECT_EQ(Key("S.M", "k: 18446744073709551615"), "18446744073709551615");
  EXPECT_EQ(Key("S.M", ""), "");
  EXPECT_EQ(Key("S.X", "k: 'a'"), "");
}

}  // namespace
}  // namespace waybill::codegen
