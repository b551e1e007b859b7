// Restate's counterpart of waybill.bench.Sink/Answer. It listens on the loopback port that its argument names.
import { createServer } from "node:http2";

// The SDK needs this, which came with Node.js 22.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
// By default it logs two lines for each call.
process.env.RESTATE_LOGGING = "WARN";
const { createEndpointHandler, service } = await import("@restatedev/restate-sdk");

const sink = service({
  name: "Sink",
  handlers: { answer: async (_context, load) => ({ number: load.number }) },
});
createServer(createEndpointHandler({ services: [sink] })).listen(Number(process.argv[2]), "127.0.0.1", () =>
  console.log("listening"),
);
