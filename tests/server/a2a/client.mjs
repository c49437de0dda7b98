// Drives the server at argv[2] with the JavaScript SDK's client, and prints what it saw.
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url); // unlike import, it looks in NODE_PATH
const { SendMessageRequest, TaskState, ListTasksRequest } = require("@a2a-js/sdk");
const { ClientFactory, ClientFactoryOptions } = require("@a2a-js/sdk/client");

const options = { serviceParameters: { Authorization: `Bearer ${process.env.SIGNOFF_TOKEN}` } };
const state = (task) => TaskState[task.status.state].replace("TASK_STATE_", "");

async function drive(transport) {
  const settings = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, {
    preferredTransports: [transport],
  });
  const client = await new ClientFactory(settings).createFromUrl(process.argv[2]);
  const contextId = randomUUID();
  const request = (text, items, more = {}, configuration = {}) => {
    const parts = [{ text }, ...items.map((text, n) => ({ text, filename: `doc${n + 1}` }))];
    const message = { role: "ROLE_USER", messageId: randomUUID(), contextId, parts, ...more };
    return SendMessageRequest.fromJSON({ message, configuration });
  };
  const seen = { transport: client.transport.protocolName };

  const done = await client.sendMessage(request("Find the years.", ["in 2031"]), options);
  seen.sent = [state(done), done.artifacts[1].parts[0].content.value.items[0].result];
  seen.got = state(await client.getTask({ id: done.id }, options));

  seen.streamed = [];
  const partial = request("Find the years.", ["in 2031", "fail now"]);
  for await (const { payload } of client.sendMessageStream(partial, options)) {
    seen.streamed.push(payload.value.artifact?.name ?? state(payload.value));
  }

  const asking = await client.sendMessage(request("Find the years.", ["ask 1"]), options);
  const answered = await client.sendMessage(request("2032", [], { taskId: asking.id }), options);
  seen.asked = [state(asking), state(answered)];

  const slow = request("Find the years.", ["wait never"], {}, { returnImmediately: true });
  const { id } = await client.sendMessage(slow, options);
  for await (const { payload } of client.resubscribeTask({ id }, options)) {
    if (payload.$case === "task") seen.canceled = state(await client.cancelTask({ id }, options));
    seen.announced = payload.value.status && state(payload.value);
  }

  const listed = await client.listTasks(ListTasksRequest.fromJSON({ contextId }), options);
  seen.listed = listed.tasks.map(state);
  seen.unknown = await client.getTask({ id: "r1" }, options).catch((error) => error.name);
  seen.tokenless = await client.getTask({ id }).then(state, () => "refused");
  return seen;
}

console.log(JSON.stringify(await Promise.all(["JSONRPC", "HTTP+JSON"].map(drive))));
