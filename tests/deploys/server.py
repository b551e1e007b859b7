"""A plain gRPC server of every method in a descriptor set. It prints each call, and echoes its request.

    server.py ADDRESS DESCRIPTOR_SET FOLDER [--reflection]

FOLDER holds reflection_pb2.py.
"""

import concurrent.futures
import sys
from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2

address, descriptor_set, folder, *flags = sys.argv[1:]
sys.path.append(folder)
import reflection_pb2  # noqa: E402

files = descriptor_pb2.FileDescriptorSet.FromString(Path(descriptor_set).read_bytes()).file
services = {f"{file.package}.{service.name}": service for file in files for service in file.service}


def reflect(requests, _):
    for request in requests:
        response = reflection_pb2.ServerReflectionResponse()
        if request.HasField("list_services"):
            for name in services:
                response.list_services_response.service.add(name=name)
        else:
            for file in files:
                response.file_descriptor_response.file_descriptor_proto.append(file.SerializeToString())
        yield response.SerializeToString()


def handler_for(name):
    def echo(request, _):
        print("got", name, flush=True)
        return request
    return grpc.unary_unary_rpc_method_handler(echo)


server = grpc.server(concurrent.futures.ThreadPoolExecutor(4), options=[("grpc.so_reuseport", 0)])
handlers = {name: {method.name: handler_for(method.name) for method in service.method}
            for name, service in services.items()}
if "--reflection" in flags:
    info = grpc.stream_stream_rpc_method_handler(reflect, reflection_pb2.ServerReflectionRequest.FromString)
    handlers["grpc.reflection.v1.ServerReflection"] = {"ServerReflectionInfo": info}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(*entry) for entry in handlers.items()])
server.add_insecure_port(address)
server.start()
print("ready", flush=True)
server.wait_for_termination()
