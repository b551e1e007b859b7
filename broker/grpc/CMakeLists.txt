waybill_library(plain_grpc SOURCES front.cc PUBLIC waybill::gateway)
