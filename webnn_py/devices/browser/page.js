// The browser's side of the device. It interprets requests as data, so users' text is never code.
const INLINE_BYTES = 1 << 15;
const UPLOAD_BYTES = 1 << 24;
const contexts = new Map(); // by their options
const graphs = new Map(); // by id
const LISTED_OPERATORS = 8;

/** What the page shows. */
export const progress = {latest: "", built: 0, refused: 0, run: 0};

class Refusal extends Error {
  constructor(error, call) {
    super(String(error));
    this.call = call;
  }
}

async function contextFor(options) {
  const key = JSON.stringify(options);
  if (!contexts.has(key) || contexts.get(key).lost) {
    const held = {context: await navigator.ml.createContext(options), lost: null};
    held.context.lost?.then((info) => (held.lost = info.message || "no reason was given"));
    contexts.set(key, held);
  }
  return contexts.get(key);
}

// A call can fail before `lost` settles, so this waits for an answer from the engine.
async function noticeLoss(held) {
  try {
    (await held.context.createTensor({dataType: "float32", shape: [1]})).destroy();
  } catch (error) {
    await new Promise((resolve) => setTimeout(resolve));
    held.lost ??= String(error);
  }
}

/** A function that gives the next so many bytes of those that came with a request. */
async function bytesOf({inline, url}) {
  let chunk = Uint8Array.from(atob(inline ?? ""), (letter) => letter.charCodeAt(0));
  const reader = url && (await fetch(url, {cache: "no-store"})).body.getReader();
  return async (length) => {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (!chunk.length) chunk = (await reader.read()).value;
      const part = chunk.subarray(0, length - filled);
      bytes.set(part, filled);
      filled += part.length;
      chunk = chunk.subarray(part.length);
    }
    return bytes;
  };
}

/** Send back results: a few bytes in the answer itself, and more than that to `url`. */
async function deliver(buffers, url) {
  if (buffers.reduce((sum, buffer) => sum + buffer.byteLength, 0) <= INLINE_BYTES) {
    return btoa(buffers.map((buffer) => String.fromCharCode(...new Uint8Array(buffer))).join(""));
  }
  // The debugger would copy any body but a Blob to Playwright, as text.
  const whole = new Blob(buffers);
  for (let start = 0; start < whole.size; start += UPLOAD_BYTES) {
    await fetch(url, {method: "POST", body: whole.slice(start, start + UPLOAD_BYTES)});
  }
  return "";
}

function release(id) {
  const built = graphs.get(id);
  graphs.delete(id);
  for (const tensor of built?.tensors ?? []) tensor.destroy();
  built?.graph.destroy?.();
}

function decode(value, operands) {
  if (Array.isArray(value)) return value.map((item) => decode(item, operands));
  if (value === null || typeof value !== "object") return value;
  if ("operand" in value) return operands.get(value.operand);
  if ("bigint" in value) return BigInt(value.bigint);
  if ("number" in value) return Number(value.number);
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, decode(v, operands)]));
}

function refusable(call, action) {
  try {
    return action();
  } catch (error) {
    throw new Refusal(error, call);
  }
}

async function createTensors(built, operands, usage) {
  const made = operands.map(async ({name, descriptor}) => {
    const tensor = await built.held.context.createTensor({...descriptor, ...usage});
    built.tensors.push(tensor);
    return [name, tensor];
  });
  return Object.fromEntries(await Promise.all(made));
}

function titleOf(calls, {deviceType}) {
  const names = [...new Set(calls.map(({method}) => method))];
  if (names.length > LISTED_OPERATORS) names.splice(LISTED_OPERATORS, Infinity, "and more");
  const nodes = calls.length === 1 ? "1 node" : `${calls.length} nodes`;
  return `${nodes}${deviceType ? ` for the ${deviceType}` : ""}: ${names.join(", ")}`;
}

const actions = {
  async describe({context}) {
    let builder;
    const trial = async (dataType) => {
      builder = new MLGraphBuilder(context);
      const x = builder.input("x", {dataType, shape: [8, 8]});
      return builder.build({y: builder.matmul(x, x)});
    };
    // An NPU that may not fall back often has no float32.
    const graph = await trial("float32").catch(() => trial("float16"));
    const devices = graph.devices;
    graph.destroy?.();
    const limits = context.opSupportLimits();
    for (const [name, entry] of Object.entries(limits)) {
      if (typeof entry === "object" && name !== "output" && !(name in builder)) delete limits[name];
    }
    return {limits, devices, accelerated: context.accelerated};
  },

  async build(held, {id, context, inputs, constants, calls, outputs, bytes}) {
    const title = titleOf(calls, context);
    progress.latest = `Building ${title}`;
    const builder = new MLGraphBuilder(held.context);
    const operands = new Map();
    for (const {name, descriptor} of inputs) {
      operands.set(name, refusable(null, () => builder.input(name, descriptor)));
    }
    const take = await bytesOf(bytes);
    for (const {name, descriptor, length} of constants) {
      const data = await take(length);
      operands.set(name, refusable(null, () => builder.constant(descriptor, data)));
    }
    calls.forEach(({method, values, results}, place) => {
      const made = refusable(place, () => builder[method](...decode(values, operands)));
      [made].flat().forEach((operand, index) => operands.set(results[index], operand));
    });
    const named = Object.fromEntries(outputs.map(({name, operand}) => [name, operands.get(operand)]));
    const graph = await builder.build(named).catch((error) => {
      throw new Refusal(error, null);
    });
    graphs.set(id, {held, graph, title, inputs, outputs, tensors: []});
    progress.built++;
    return {devices: graph.devices};
  },

  async run(held, {id, bytes, resultsUrl}) {
    const built = graphs.get(id);
    if (built?.held !== held) {
      release(id);
      return {missing: true};
    }
    progress.latest = `Running ${built.title}`;
    const {context} = held;
    const [inputs, outputs] = (built.bound ??= await Promise.all([
      createTensors(built, built.inputs, {writable: true}),
      createTensors(built, built.outputs, {readable: true}),
    ]));
    const take = await bytesOf(bytes);
    for (const {name, length} of built.inputs) context.writeTensor(inputs[name], await take(length));
    context.dispatch(built.graph, inputs, outputs);
    const buffers = await Promise.all(built.outputs.map(({name}) => context.readTensor(outputs[name])));
    progress.run++;
    return {inline: await deliver(buffers, resultsUrl)};
  },
};

export async function answer(request) {
  request.release.forEach(release);
  if (!request.action) return {};
  let held;
  try {
    held = await contextFor(request.context);
    return await actions[request.action](held, request);
  } catch (error) {
    if (held) await noticeLoss(held);
    if (held?.lost) return {lost: held.lost};
    if (!(error instanceof Refusal)) return {failed: String(error)};
    progress.refused++;
    return {refused: error.message, call: error.call};
  }
}
