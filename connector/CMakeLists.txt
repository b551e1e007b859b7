find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(rabbitmq REQUIRED IMPORTED_TARGET librabbitmq>=0.11)

waybill_library(connector
  SOURCES amqp/channel.cc amqp/consumer.cc amqp/content.cc amqp/publisher.cc amqp/refused_queue.cc
          amqp/subscription.cc amqp/tls.cc broker/receiver.cc broker/sender.cc broker/typed_calls.cc config.cc
          connector.cc exchange/codec.cc exchange/log_table.cc exchange/message_tables.cc
          exchange/queue_settings.cc exchange/service.cc tables/batch_writer.cc tables/inbox.cc
          tables/outbox.cc tables/pending_rows.cc tables/session.cc worker.cc
  PUBLIC waybill::client waybill::sql
  PRIVATE OpenSSL::SSL PkgConfig::rabbitmq absl::cleanup absl::str_format waybill::codegen waybill::config
          waybill::view)
