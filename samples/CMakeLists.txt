waybill_generate(mail_api PROTOS mail/mail.proto MOCKS)
waybill_library(mail_sample SOURCES mail/mail.cc mail/welcome.cc PUBLIC mail_api)
waybill_program(mail_service SOURCES mail/mail_service.cc LIBRARIES waybill::mail_sample)
waybill_program(mail_client SOURCES mail/mail_client.cc LIBRARIES waybill::mail_sample)
waybill_test(mail_test SOURCES mail/mail_test.cc LIBRARIES waybill::mail_sample waybill::testing)

waybill_program(stock_service SOURCES stock/stock_service.cc LIBRARIES waybill::client)
waybill_program(stock_query SOURCES stock/stock_query.cc LIBRARIES waybill::client)

waybill_generate(logs_api PROTOS logs/logs.proto)
waybill_program(log_service SOURCES logs/log_service.cc LIBRARIES logs_api)
waybill_program(log_client SOURCES logs/log_client.cc LIBRARIES logs_api)

waybill_program(raw_send SOURCES raw/raw_send.cc LIBRARIES waybill::client)
waybill_program(raw_receive SOURCES raw/raw_receive.cc LIBRARIES waybill::client)

waybill_generate(orders_api PROTOS orders/orders.proto)
waybill_library(orders_sample SOURCES orders/books.cc orders/order_saga.cc PUBLIC orders_api)
waybill_program(order_service SOURCES orders/order_service.cc LIBRARIES waybill::orders_sample)
waybill_test(orders_test SOURCES orders/orders_test.cc LIBRARIES waybill::orders_sample waybill::testing)

waybill_generate(shipping_api PROTOS shipping/shipping.proto)
waybill_library(shipping_sample SOURCES shipping/cards.cc shipping/depot.cc shipping/shipping.cc PUBLIC shipping_api)
waybill_program(shipping_service SOURCES shipping/shipping_service.cc LIBRARIES waybill::shipping_sample)

waybill_program(log_router SOURCES router/log_router.cc LIBRARIES waybill::client)

add_subdirectory(vote)
