// @ts-check
// Node's counterpart to lua-tests/articles/http_server.lua.

const http = require("node:http");

const BODY = "Hello, world!\n";
const BACKLOG = 16384;

const server = http.createServer((_request, response) => {
  response.sendDate = false;
  response.writeHead(200, { "Content-Type": "text/plain", "Content-Length": BODY.length });
  response.end(BODY);
});
server.listen({ host: "127.0.0.1", port: 0, backlog: BACKLOG }, () => {
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${address.port}/`);
});
