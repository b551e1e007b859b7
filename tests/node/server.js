// An ordinary gRPC server of shop.Checkout, with reflection. It prints the port that it listens on.
import { Checkout, definition, grpc, ReflectionService } from "./shop.js";

function receiptFor(call) {
  const cents = Object.values(call.request.prices ?? {}).reduce((sum, price) => sum + price.cents, 0);
  return { total: { cents }, secondsLeft: (call.getDeadline() - Date.now()) / 1000 };
}

const held = [];
const server = new grpc.Server();
server.addService(Checkout.service, {
  // Not at once, since a deadline that overflows Node's timers passes after a millisecond.
  total: (call, answer) => setTimeout(() => answer(null, receiptFor(call)), 20),
  hold(call, answer) {
    held.push(() => answer(null, receiptFor(call)));
    call.on("cancelled", () => console.log(`ended ${call.request.note}`));
    console.log(`holding ${call.request.note}`);
  },
  release(call, answer) {
    if (held.length === 0) return answer({ code: grpc.status.UNAVAILABLE, details: "no call is held" });
    for (const finish of held.splice(0)) finish();
    answer(null, {});
  },
  reject: (call, answer) => answer({ code: grpc.status.FAILED_PRECONDITION, details: call.request.note }),
});
new ReflectionService(definition).addToServer(server);
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`listening on ${port}.`);
});
