// An atomic webhook, with only Node.js's own modules.
//
//     node wallet_webhook.js PORT TOKEN_FILE
const { createServer } = require("node:http");
const { json } = require("node:stream/consumers");
const { tokenChecker } = require("./token.js");

/** Returns the status and the body of the response. */
function book({ payload: booking, state }) {
  const before = state?.cents ?? 0;
  const balance = { cents: before + booking.cents };
  if (balance.cents < 0) return [422, `the balance is only ${before}`];
  const booked = { ...booking, balance: balance.cents };
  const answer = {
    reply: balance,
    state: balance,
    state_type: "sample.Balance",
    events: [{ topic: "wallets.booked", type: "sample.Booked", payload: booked }],
  };
  return [200, JSON.stringify(answer)];
}

const [port, tokenFile] = process.argv.slice(2);
const hasToken = tokenChecker(tokenFile);

async function handle(incoming) {
  if (!hasToken(incoming.headers.authorization)) return [401, "wrong token"];
  const request = await json(incoming);
  return request.method === "sample.Wallets/Book" ? book(request) : [501, "no such method"];
}

createServer(async (incoming, response) => {
  const [status, body] = await handle(incoming).catch((error) => [500, String(error)]);
  response.writeHead(status).end(body);
}).listen(port, "127.0.0.1", () => console.log(`listening on 127.0.0.1:${port}`));
