#include <gtest/gtest.h>

#include "editions.waybill.h"
#include "view/schema.h"
#include "waybill/testing/test_broker.h"

namespace editions {
namespace {

class Shelf final : public ShelfSkeleton {
 public:
  absl::StatusOr<Book> Find(waybill::Context& context, const Book& /*wanted*/) override {
    Book found;
    found.set_title(context.key());
    return found;
  }
};

TEST(EditionsTest, ACallCarriesItsKeyAndTheSchemaIsKept) {
  waybill::testing::TestBroker broker;
  Shelf shelf;
  waybill::ServiceApplication application("Shelf", broker.client_options());
  ASSERT_TRUE(application.Add(shelf).Start().ok());
  Book wanted;
  wanted.set_title("Dune");
  const absl::StatusOr<Book> found = ShelfProxy(broker.Connect("Reader"), "Shelf").Find(wanted);
  ASSERT_TRUE(found.ok()) << found.status();
  EXPECT_EQ(found->title(), "Dune");
  EXPECT_EQ(found->copies(), 1);

  const auto schema = waybill::view::Schema::Fetch(broker.admin(), "Shelf");
  ASSERT_TRUE(schema.ok()) << schema.status();
  EXPECT_EQ((*schema)->ToJson(*(*schema)->FindType("editions.Book"), wanted.SerializeAsString()),
            R"({"title":"Dune"})");
}

}  // namespace
}  // namespace editions
