// An edge in Node: waits for a question, and picks its last option.
// control_plane_pb.js is generated from the .proto by the test that runs this.
import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { ErrorInfoSchema, QuestionService, Status } from "./control_plane_pb.js";

const client = createClient(
  QuestionService,
  createConnectTransport({ baseUrl: process.argv[2], useBinaryFormat: true }),
);
const stop = new AbortController();
const headers = { authorization: `Bearer ${process.env.ANSWERSEAL_BEARER}` };

let prompt;
for await (const batch of client.watch({}, { headers, signal: stop.signal })) {
  if ((prompt = batch.prompts[0])) break;
}
stop.abort();

const { occurrence, token, question } = prompt;
const refusal = await client.respond({ occurrence, token }, { headers }).catch(ConnectError.from);
const answer = { choice: { case: "select", value: { indices: [question.options.length - 1] } } };
const outcome = await client.respond({ occurrence, token, answer }, { headers });

console.log(
  JSON.stringify({
    withoutAnswer: refusal.findDetails(ErrorInfoSchema)[0].code,
    recorded: outcome.status === Status.RECORDED,
  }),
);
