waybill_generate(mail_api PROTOS mail/mail.proto MOCKS)
waybill_library(mail_sample SOURCES mail/mail.cc mail/welcome.cc PUBLIC mail_api)
waybill_program(mail_service SOURCES mail/mail_service.cc LIBRARIES waybill::mail_sample)
waybill_program(mail_client SOURCES mail/mail_client.cc LIBRARIES waybill::mail_sample)
waybill_test(mail_test SOURCES mail/mail_test.cc LIBRARIES waybill::mail_sample waybill::testing)

waybill_program(stock_service SOURCES stock/stock_service.cc LIBRARIES waybill::client)
waybill_program(stock_query SOURCES stock/stock_query.cc LIBRARIES waybill::client)

waybill_program(raw_send SOURCES raw/raw_send.cc LIBRARIES waybill::client)
waybill_program(raw_receive SOURCES raw/raw_receive.cc LIBRARIES waybill::client)
