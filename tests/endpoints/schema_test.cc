// Descriptors as other libraries' reflection gives them.

#include "view/schema.h"

#include <gmock/gmock.h>

#include "broker/gateways/endpoints/schema_builder.h"
#include "google/protobuf/text_format.h"
#include "tests/client/matchers.h"

namespace waybill::endpoints {
namespace {

namespace pb = google::protobuf;
using story::Must;
using ::testing::HasSubstr;

class SchemaTest : public ::testing::Test {
 protected:
  pb::FileDescriptorProto& AddFile(const std::string& name, const std::string& text) {
    pb::FileDescriptorProto& file = files_[name];
    EXPECT_TRUE(pb::TextFormat::ParseFromString(text, &file));
    file.set_name(name);
    return file;
  }

  // Adds encoded fields, which this release of Protocol Buffers may not know.
  static void Merge(pb::Message& message, const std::string& encoded) {
    ASSERT_TRUE(message.MergeFromString(encoded));
  }

  absl::Status Build(const std::set<std::string>& services) {
    const ReflectedSchema reflected = Must(BuildSchema(services, files_));
    schema_ = Must(view::Schema::Hosted(reflected.schema));
    return reflected.error;
  }

  const pb::Descriptor& RequestOf(const std::string& method) const {
    return *Must(schema_->FindMethod(method))->input_type();
  }

  FilesByName files_;
  std::unique_ptr<view::Schema> schema_;
};

const std::string kShopService =
    R"(service { name: "Shop" method { name: "Get" input_type: ".shop.Order" output_type: ".shop.Order" } })";
const std::string kEdition2023 = "\x70\xe8\x07";
const std::string kImplicitPresence = "\xaa\x01\x02\x08\x02";
const std::string kRequiredPresence = "\xaa\x01\x02\x08\x03";
const std::string kExpandedEncoding = "\xaa\x01\x02\x18\x02";

TEST_F(SchemaTest, ProtobufJsFilesGetTheirImportsAndMaps) {
  AddFile("shop.proto", kShopService + R"(syntax: "proto3" package: "shop"
    message_type { name: "Order"
      field { name: "line_counts" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: "Line_counts" }
      field { name: "total" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "money.Money" }
      field { name: "at" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: "google.protobuf.Timestamp" }
      nested_type { name: "Line_counts" options { map_entry: true }
        field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
        field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 } }
      reserved_range { start: 20 end: 20 } })");
  AddFile("money.proto", R"(syntax: "proto3" package: "money" message_type { name: "Money" })");
  AddFile("google_protobuf.proto", R"(package: "google.protobuf" message_type { name: "Timestamp" })");
  ASSERT_EQ(Build({"shop.Shop"}), absl::OkStatus());
  const pb::Descriptor& order = RequestOf("shop.Shop/Get");
  EXPECT_TRUE(order.field(0)->is_map());
  EXPECT_EQ(order.field(1)->message_type()->full_name(), "money.Money");
  EXPECT_EQ(order.field(2)->message_type()->file()->name(), "google/protobuf/timestamp.proto");
}

TEST_F(SchemaTest, AProto2FileFromProtobufJsKeepsItsDefaultsAndExtensions) {
  AddFile("shop.proto", kShopService + R"(syntax: "proto3" package: "shop"
    message_type { name: "Order"
      field { name: "count" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 default_value: "7" }
      field { name: ".shop.tip" number: 100 label: LABEL_OPTIONAL type: TYPE_INT32 }
      extension_range { start: 100 end: 200 } }
    extension { name: "tip" extendee: ".shop.Order" number: 100 label: LABEL_OPTIONAL type: TYPE_INT32 })");
  ASSERT_EQ(Build({"shop.Shop"}), absl::OkStatus());
  EXPECT_EQ(RequestOf("shop.Shop/Get").field(0)->default_value_int32(), 7);
  EXPECT_NE(schema_->pool().FindExtensionByName("shop.tip"), nullptr);
}

TEST_F(SchemaTest, AnEditionKeepsPresenceAndEncoding) {
  pb::FileDescriptorProto& file = AddFile("shop.proto", kShopService + R"(syntax: "editions" package: "shop"
    message_type { name: "Order"
      field { name: "explicit" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
      field { name: "implicit" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
      field { name: "packed" number: 3 label: LABEL_REPEATED type: TYPE_INT32 }
      field { name: "expanded" number: 4 label: LABEL_REPEATED type: TYPE_INT32 } })");
  Merge(file, kEdition2023);
  Merge(*file.mutable_message_type(0)->mutable_field(1)->mutable_options(), kImplicitPresence);
  Merge(*file.mutable_message_type(0)->mutable_field(3)->mutable_options(), kExpandedEncoding);
  ASSERT_EQ(Build({"shop.Shop"}), absl::OkStatus());
  const pb::Descriptor& order = RequestOf("shop.Shop/Get");
  EXPECT_TRUE(order.field(0)->has_presence());
  EXPECT_FALSE(order.field(1)->has_presence());
  EXPECT_TRUE(order.field(2)->is_packed());
  EXPECT_FALSE(order.field(3)->is_packed());
}

TEST_F(SchemaTest, AnEditionKeepsDefaultsAndRequiredFields) {
  pb::FileDescriptorProto& file = AddFile("shop.proto", kShopService + R"(syntax: "editions" package: "shop"
    message_type { name: "Order"
      field { name: "count" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 default_value: "7" }
      field { name: "id" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 } })");
  Merge(file, kEdition2023);
  Merge(*file.mutable_message_type(0)->mutable_field(1)->mutable_options(), kRequiredPresence);
  ASSERT_EQ(Build({"shop.Shop"}), absl::OkStatus());
  EXPECT_EQ(RequestOf("shop.Shop/Get").field(0)->default_value_int32(), 7);
  EXPECT_TRUE(RequestOf("shop.Shop/Get").field(1)->is_required());
}

TEST_F(SchemaTest, AnUnreadableFileKeepsItsNamesAndSparesOtherServices) {
  AddFile("shop.proto",
          kShopService + R"(package: "shop" dependency: "lost.proto" message_type { name: "Order" })");
  AddFile("till.proto", R"(package: "till" message_type { name: "Bill" }
    service { name: "Till" method { name: "Pay" input_type: ".till.Bill" output_type: ".till.Bill" } })");
  EXPECT_THAT(std::string(Build({"shop.Shop", "till.Till"}).message()), HasSubstr("lost.proto"));
  EXPECT_EQ(RequestOf("shop.Shop/Get").full_name(), "shop.UnreadableTypeOfShop");
  EXPECT_EQ(RequestOf("till.Till/Pay").full_name(), "till.Bill");
}

}  // namespace
}  // namespace waybill::endpoints
