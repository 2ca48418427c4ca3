// Runs one task through the gateway and prints its result.
import OpenAI, { toFile } from "openai";

const [task, argument] = process.argv.slice(2);

const client = new OpenAI({
  baseURL: `${process.env.MIRAPI_URL}/v1`,
  maxRetries: 0,
  defaultHeaders: {
    "X-MirApi-Key": process.env.MIRAPI_KEY,
    "X-Target-URL": process.env.TARGET, // https://api.openai.com
    "X-Retry-Count": "2",
    "X-Retry-On": "connect,reset,429,5xx",
  },
});

const question = { model: "first-model", messages: [{ role: "user", content: "Hi" }] };

const tasks = {
  async failover() {
    const headers = { "X-Failover-URL": argument, "X-Failover-Identity-Key": "Bearer sk-second" };
    const { data, response } = await client.chat.completions.create(question, { headers }).withResponse();
    console.log(data.choices[0].message.content, response.headers.get("X-Rescued"));
  },
  async stream() {
    for await (const chunk of await client.chat.completions.create({ ...question, stream: true })) {
      console.log(chunk.choices[0].delta.content);
      await fetch(argument);
    }
  },
  async upload() {
    const file = await toFile(process.stdin, "data.bin");
    console.log((await client.files.create({ file, purpose: "user_data" })).id);
  },
  async fail() {
    await client.chat.completions.create(question, { maxRetries: 2 }).catch((error) => console.log(error.code, error.message));
  },
};

await tasks[task]();
