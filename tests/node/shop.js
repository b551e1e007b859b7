// The gRPC libraries, and shop.proto as they load it.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

// Unlike import, require looks in NODE_PATH, which leads to the build folder.
const require = createRequire(import.meta.url);

export const grpc = require("@grpc/grpc-js");
export const { ReflectionService } = require("@grpc/reflection");

export const definition = require("@grpc/proto-loader").loadSync("shop.proto", {
  includeDirs: [fileURLToPath(new URL(".", import.meta.url))],
});
export const { Checkout } = grpc.loadPackageDefinition(definition).shop;
