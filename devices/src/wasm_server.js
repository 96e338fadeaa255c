// The `wasm` device. It speaks the protocol of `remote.rs` on standard input, and runs kernels in Node, or
// in the Chromium that LOOM_WASM_BROWSER names.

// It uses nothing of Node's, since a browser may be given its text. Each module has a memory of its own,
// so a launch copies its buffers in and out.
class Engine {
  // An address is the number of an allocation times this, plus an offset.
  static SPAN = 2 ** 32;
  allocations = new Map();
  lastNumber = 0;
  kernels = [];
  milliseconds = 0;

  bytesAt(address) {
    return this.allocations.get(Math.floor(address / Engine.SPAN)).subarray(address % Engine.SPAN);
  }

  async answer(name, values, bytes) {
    try {
      const [value = null, copied = new Uint8Array()] = (await this[name]?.(values, bytes)) ?? [];
      return [{ Ok: value }, copied];
    } catch (cause) {
      const isFault = name === "Launch" && !(cause instanceof RangeError);
      const message = cause.message;
      return [{ Err: isFault ? { Fault: { message, location: null } } : { Device: message } }, new Uint8Array()];
    }
  }

  Allocate(length) {
    if (length >= Engine.SPAN) throw new Error(`cannot allocate ${length} bytes: WebAssembly has 4 GiB`);
    this.allocations.set(++this.lastNumber, new Uint8Array(length));
    return [this.lastNumber * Engine.SPAN];
  }

  Free(address) {
    this.allocations.delete(address / Engine.SPAN);
  }

  Upload(address, bytes) {
    this.bytesAt(address).set(bytes);
  }

  Download([address, length]) {
    return [null, this.bytesAt(address).subarray(0, length)];
  }

  async Load({ name }, bytes) {
    const { exports } = (await WebAssembly.instantiate(bytes)).instance;
    return [this.kernels.push({ name, exports, start: exports.loom_memory.buffer.byteLength }) - 1];
  }

  Unload(kernel) {
    this.kernels[kernel] = null;
  }

  Launch({ kernel, counts, size, segment, buffers }) {
    const { name, exports, start } = this.kernels[kernel];
    let end = start;
    const take = (bytes) => (end += Math.ceil((bytes + 16) / 256) * 256) - Math.ceil((bytes + 16) / 256) * 256;
    const words = new DataView(new Uint8Array([...segment, ...new Uint8Array(24)]).buffer);
    [...counts, ...size].forEach((it, at) => words.setUint32(segment.length + 4 * at, it, true));
    const [arguments_, scratch, places] = [take(words.byteLength), take(exports[`loom_scratch_${name}`]()), new Map()];
    for (const offset of buffers) {
      const allocation = this.allocations.get(words.getUint32(offset + 4, true));
      if (!allocation) continue;
      if (!places.has(allocation)) places.set(allocation, take(allocation.length));
      words.setBigUint64(offset, BigInt(places.get(allocation) + words.getUint32(offset, true)), true);
    }
    exports.loom_memory.grow(Math.max(0, Math.ceil((end - exports.loom_memory.buffer.byteLength) / 65536)));
    const memory = new Uint8Array(exports.loom_memory.buffer);
    memory.set(new Uint8Array(words.buffer), arguments_);
    places.forEach((place, allocation) => memory.set(allocation, place));
    const [workgroups, began] = [BigInt(counts[0]) * BigInt(counts[1] * counts[2]), performance.now()];
    const failure = exports[`loom_kernel_${name}`](arguments_, arguments_ + segment.length, 0n, workgroups, scratch);
    this.milliseconds += performance.now() - began;
    places.forEach((place, allocation) => allocation.set(memory.subarray(place, place + allocation.length)));
    if (failure) throw new Error(new TextDecoder().decode(memory.subarray(failure, memory.indexOf(0, failure))));
  }

  StartClock() {
    this.milliseconds = 0;
  }

  StopClock() {
    const nanoseconds = Math.round(this.milliseconds * 1e6);
    return [{ secs: Math.floor(nanoseconds / 1e9), nanos: nanoseconds % 1e9 }];
  }
}

const fs = require("node:fs");

// An engine in a page, reached through the pipe of the DevTools protocol.
async function openBrowser(program) {
  const quiet = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"];
  const flags = ["--headless", "--remote-debugging-pipe", "--incognito", ...quiet];
  // Where Chromium's handler of signals does not run, a stray access would hang.
  flags.push("--js-flags=--wasm-enforce-bounds-checks");
  if (process.getuid() === 0) flags.push("--no-sandbox");
  const browser = require("node:child_process").spawn(program, flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
  const ended = new Promise((resolve) => browser.once("exit", resolve).once("error", resolve));
  const gone = ended.then((cause) => {
    return { error: { message: `the browser \`${program}\` ${cause?.code ? "does not start" : "has ended"}` } };
  });
  let [heard, awaited] = [[], null];
  browser.stdio[3]?.on("error", () => {});
  browser.stdio[4]?.on("error", () => {}).setEncoding("utf8").on("data", (text) => {
    const [first, ...others] = text.split("\0");
    heard.push(first);
    for (const next of others) {
      const message = JSON.parse(heard.join(""));
      if (message.id) awaited(message);
      heard = [next];
    }
  });
  const ask = async (method, params, sessionId) => {
    browser.stdio[3]?.write(`${JSON.stringify({ id: 1, method, params, sessionId })}\0`);
    const { result, error } = await Promise.race([gone, new Promise((resolve) => (awaited = resolve))]);
    if (error || result.exceptionDetails) throw new Error(error?.message ?? result.result.description);
    return result;
  };
  const { targetId } = await ask("Target.createTarget", { url: "about:blank" });
  const { sessionId } = await ask("Target.attachToTarget", { targetId, flatten: true });
  const evaluate = async (expression) =>
    (await ask("Runtime.evaluate", { expression, awaitPromise: true, returnByValue: true }, sessionId)).result.value;
  const inPage = async ([name, values, text]) => {
    const [reply, bytes] = await engine.answer(name, values, Uint8Array.from(atob(text), (it) => it.charCodeAt(0)));
    return [reply, btoa(Array.from(bytes, (it) => String.fromCharCode(it)).join(""))];
  };
  await evaluate(`${Engine}; var engine = new Engine(), answer = ${inPage};`);
  return {
    description: (await ask("Browser.getVersion")).product,
    async answer(name, values, bytes) {
      const [reply, text] = await evaluate(`answer(${JSON.stringify([name, values, bytes.toString("base64")])})`);
      return [reply, Buffer.from(text, "base64")];
    },
    close: () => ask("Browser.close").catch(() => {}).then(() => gone),
  };
}

function send(message, bytes = new Uint8Array()) {
  const all = Buffer.concat([Buffer.from(`${JSON.stringify([message, bytes.length])}\n`), bytes]);
  for (let sent = 0; sent < all.length; ) sent += fs.writeSync(0, all, sent);
}

// The client sends nothing more until it has its answer. It gives null when the client is gone.
function receive() {
  let [chunks, size, head] = [[], 0, null];
  while (!head || size < head.end + head.length) {
    const chunk = Buffer.allocUnsafe(1 << 16);
    const count = fs.readSync(0, chunk);
    if (count === 0) return null;
    chunks.push(chunk.subarray(0, count));
    const newline = head ? -1 : chunks.at(-1).indexOf("\n");
    if (newline >= 0) {
      const [requests, length] = JSON.parse(Buffer.concat(chunks, size + newline));
      head = { requests, length, end: size + newline + 1 };
    }
    size += count;
  }
  return [head.requests, Buffer.concat(chunks).subarray(head.end)];
}

async function serve(release, processor) {
  let engine = Object.assign(new Engine(), { description: `Node ${process.version}` });
  try {
    if (process.env.LOOM_WASM_BROWSER) engine = await openBrowser(process.env.LOOM_WASM_BROWSER);
  } catch (cause) {
    return send({ Err: { Device: cause.message } });
  }
  const identity = {
    description: `WebAssembly in ${engine.description}`,
    processor,
    max_workgroup_count: [2 ** 31 - 1, 65535, 65535],
    max_workgroup_size: [1024, 1024, 1024],
    max_workgroup_storage_bytes: 2 ** 32,
    devices: 1,
  };
  send({ Ok: release });
  for (let message; (message = receive()); ) {
    let answer;
    for (const request of message[0]) {
      const [name, values] = typeof request === "string" ? [request, null] : Object.entries(request)[0];
      answer = name === "Identify" ? [{ Ok: identity }] : await engine.answer(name, values, message[1]);
      if (answer[0].Err) break;
    }
    send(...answer);
  }
  await engine.close?.();
}

serve(...process.argv.slice(1));
