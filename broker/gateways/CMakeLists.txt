# The ways into the broker beside its own protocol. Each is a client within the broker's process.
foreach(part common grpc endpoints metrics otlp console http)
  add_subdirectory(${part})
endforeach()
