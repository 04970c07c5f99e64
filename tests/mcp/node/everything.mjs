// server-everything on HTTP. It has no setting for its address, and would listen on every interface.
import { Server } from "node:http";

const { listen } = Server.prototype;
const { log } = console;
console.log = () => {};
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => log(`http://127.0.0.1:${this.address().port}/mcp`));
};
await import("@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js");
