// Checks the header with which the broker proves who calls.
const { createHash, timingSafeEqual } = require("node:crypto");
const { readFileSync } = require("node:fs");

// timingSafeEqual() takes only values of one length.
const digest = (text) => createHash("sha256").update(text).digest();

/** Returns a function that tells whether an authorization header has the token in the file. */
exports.tokenChecker = (path) => {
  const expected = digest(`Bearer ${readFileSync(path, "utf8").trim()}`);
  return (authorization = "") => timingSafeEqual(digest(authorization), expected);
};
