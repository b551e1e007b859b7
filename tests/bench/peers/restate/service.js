// Restate's counterparts of waybill.bench.Sink/Answer and waybill.workflow_bench.Jobs/ThreeSteps.
// It listens on the loopback port that its argument names.
import { createServer } from "node:http2";

// The SDK needs this, which came with Node.js 22.
Promise.withResolvers ??= () => {
  const resolvers = {};
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return resolvers;
};
// By default it logs two lines for each call.
process.env.RESTATE_LOGGING = "WARN";
const { createEndpointHandler, service, workflow } = await import("@restatedev/restate-sdk");

const sink = service({
  name: "Sink",
  handlers: { answer: async (_context, load) => ({ number: load.number }) },
});
const threeSteps = workflow({
  name: "ThreeSteps",
  handlers: {
    run: async (context, job) => {
      let sum = { number: job.number };
      for (const addend of [1, 2, 3]) sum = await context.run("add", () => ({ number: sum.number + addend }));
      return sum;
    },
  },
});
const services = [sink, threeSteps];
createServer(createEndpointHandler({ services })).listen(Number(process.argv[2]), "127.0.0.1", () =>
  console.log("listening"),
);
