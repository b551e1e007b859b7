waybill_generate(vote_api PROTOS vote.proto)
waybill_program(vote_service SOURCES vote_service.cc LIBRARIES vote_api)
waybill_program(vote_show SOURCES vote_show.cc LIBRARIES vote_api absl::str_format)
