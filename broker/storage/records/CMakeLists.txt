waybill_library(records
  SOURCES ages.cc encoded_message.cc journal.cc keys.cc list_writer.cc message_list.cc message_reader.cc migration.cc
          position_set.cc reader.cc search_index.cc startup_state.cc
  PUBLIC waybill::storage_proto waybill::store waybill::wire)
