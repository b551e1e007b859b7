// An atomic gRPC endpoint, with the packages @grpc/grpc-js and @grpc/proto-loader.
//
//     node wallet_grpc.js PORT TOKEN_FILE PROTO_DIR
//
// PROTO_DIR is the folder that holds waybill/options.proto and waybill/endpoint.proto.
const grpc = require("@grpc/grpc-js");
const { loadSync } = require("@grpc/proto-loader");
const { tokenChecker } = require("./token.js");

const [port, tokenFile, protoDir] = process.argv.slice(2);
const hasToken = tokenChecker(tokenFile);
const types = loadSync(["wallet.proto", "waybill/endpoint.proto"], {
  includeDirs: [__dirname, protoDir],
  defaults: true,
});
const [Booking, Balance, Booked] = ["Booking", "Balance", "Booked"].map((name) => types[`sample.${name}`]);

function book(request, respond) {
  const booking = Booking.deserialize(request.payload);
  const before = request.state ? Balance.deserialize(request.state.value).cents : 0;
  const cents = before + booking.cents;
  if (cents < 0)
    return respond({ code: grpc.status.INVALID_ARGUMENT, details: `the balance is only ${before}` });
  const balance = Balance.serialize({ cents });
  const booked = Booked.serialize({ ...booking, balance: cents });
  respond(null, {
    reply: balance,
    state: { type: "sample.Balance", value: balance },
    events: [{ topic: "wallets.booked", type: "sample.Booked", payload: booked }],
  });
}

function handle({ metadata, request }, respond) {
  if (!hasToken(metadata.get("authorization")[0]))
    return respond({ code: grpc.status.UNAUTHENTICATED, details: "wrong token" });
  if (request.method !== "sample.Wallets/Book")
    return respond({ code: grpc.status.UNIMPLEMENTED, details: "no such method" });
  book(request, respond);
}

const server = new grpc.Server();
server.addService(types["waybill.endpoint.AtomicHandler"], { Handle: handle });
server.bindAsync(`127.0.0.1:${port}`, grpc.ServerCredentials.createInsecure(), (error) => {
  if (error) throw error;
  console.log(`listening on 127.0.0.1:${port}`);
});
