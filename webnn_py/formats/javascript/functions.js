const built = new WeakMap();

const arrayTypes = {
  float32: "Float32Array",
  float16: globalThis.Float16Array ? "Float16Array" : "Uint16Array",
  int64: "BigInt64Array",
  uint64: "BigUint64Array",
  int32: "Int32Array",
  uint32: "Uint32Array",
  int8: "Int8Array",
  uint8: "Uint8Array",
  int4: "Uint8Array",
  uint4: "Uint8Array",
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value, name)]));

function versionFor(wanted) {
  const pairs = Object.entries(wanted ?? {});
  const found = versions.filter((version) => pairs.every(([name, n]) => version.sizes[name] === n));
  if (found.length === 1) return found[0];
  const fault = found.length ? "several graphs" : "no graph";
  const choices = versions.map((version) => JSON.stringify(version.sizes)).join(", ");
  throw new RangeError(
    `this module has ${fault} for the sizes ${JSON.stringify(wanted ?? {})}; it has ${choices}`);
}

/** The sizes at which the graph can be built. */
export const sizes = versions.map((version) => ({...version.sizes}));

/** The descriptors of the inputs and outputs, at one of `sizes`. */
export function describe(sizes) {
  const {inputs, outputs} = versionFor(sizes);
  return {inputs, outputs};
}

/** The ArrayBuffer of the weights. Several builds can share it. */
export async function fetchWeights() {
  const url = weightsUrl();
  // Node's fetch reads no files.
  const files = url.protocol === "file:" && globalThis.process?.getBuiltinModule?.("fs");
  if (files) return new Uint8Array(await files.promises.readFile(url)).buffer;
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${url}: status ${response.status}`);
  return response.arrayBuffer();
}

const firstState = (version, weights) => mapValues(version.state, (span) => weights.slice(...span));

/** The bytes of the first value of each input that is state. Later ones come from the outputs. */
export async function state(weights, sizes) {
  return firstState(versionFor(sizes), checkedWeights(weights ?? await fetchWeights()));
}

/** Build the graph on an MLContext, at one of `sizes`. By default the weights are fetched. */
export async function build(context, weights, sizes) {
  const version = versionFor(sizes);
  weights = checkedWeights(weights ?? await fetchWeights());
  const builder = new MLGraphBuilder(context);
  const constant = (descriptor, offset, length) =>
    builder.constant(descriptor, new Uint8Array(weights, offset, length));
  const graph = await builder.build(version.addNodes(builder, constant));
  built.set(graph, {context, version, state: firstState(version, weights), idle: Promise.resolve()});
  return graph;
}

/**
 * Run a graph from `build` on named arrays, and give the outputs as typed arrays. State that is
 * not given is what the last run left.
 */
export async function run(graph, arrays) {
  const session = built.get(graph);
  if (!session) throw new TypeError("run takes a graph from this module's build");
  const given = checkedInputs(session.version, arrays ?? {});
  // Runs take turns, since each needs the state of the one before.
  const turn = session.idle.then(async () => {
    const results = await dispatch(graph, session, {...session.state, ...given});
    session.state = mapValues(session.state, (_, name) => results[name].slice());
    return results;
  });
  session.idle = turn.then(() => {}, () => {});
  return turn;
}

async function dispatch(graph, {context, version}, arrays) {
  const made = [];
  const tensorsFor = async (descriptors, use) => {
    const tensors = Object.create(null);
    for (const [name, descriptor] of Object.entries(descriptors)) {
      made.push(tensors[name] = await context.createTensor({...descriptor, [use]: true}));
    }
    return tensors;
  };
  try {
    const sources = await tensorsFor(version.inputs, "writable");
    const targets = await tensorsFor(version.outputs, "readable");
    for (const name in sources) context.writeTensor(sources[name], arrays[name]);
    context.dispatch(graph, sources, targets);
    const reads = Object.entries(version.outputs).map(async ([name, {dataType}]) =>
      [name, new globalThis[arrayTypes[dataType]](await context.readTensor(targets[name]))]);
    return Object.fromEntries(await Promise.all(reads));
  } finally {
    for (const tensor of made) tensor.destroy();
  }
}

function checkedInputs({inputs, state, unused}, arrays) {
  const names = Object.keys(inputs);
  const given = Object.keys(arrays).filter((name) => !unused.includes(name));
  const refuse = (name, fault) => {
    throw new TypeError(`${JSON.stringify(name)} ${fault}; the inputs are ${JSON.stringify(names)}`);
  };
  for (const name of given) {
    if (!names.includes(name)) refuse(name, "is not an input");
  }
  for (const name of names) {
    if (!given.includes(name) && !Object.hasOwn(state, name)) refuse(name, "is missing");
  }
  return Object.fromEntries(given.map((name) => [name, copyOf(arrays[name], inputs[name], name)]));
}

/** A typed array that the caller cannot change while the run waits for its turn. */
function copyOf(array, {dataType, shape}, name) {
  const refuse = (rule, actual) => {
    const input = `input ${JSON.stringify(name)} is ${dataType} [${shape.join(", ")}]`;
    throw new TypeError(`${input}, so it takes ${rule}, not ${actual}`);
  };
  const Type = globalThis[arrayTypes[dataType]];
  const kind = Object.prototype.toString.call(array).slice(8, -1);
  const count = shape.reduce((product, size) => product * size, 1);
  const isPacked = dataType.endsWith("int4");
  const length = isPacked ? Math.ceil(count / 2) : count;

  if (kind === "ArrayBuffer") {
    const bytes = length * Type.BYTES_PER_ELEMENT;
    return array.byteLength === bytes ? array.slice(0) : refuse(`${bytes} bytes`, array.byteLength);
  }
  const isFloat16Bits = dataType === "float16" && kind === "Uint16Array";
  const isNumbers = kind === "Array" && !isPacked && Type !== Uint16Array;
  if (kind !== Type.name && !isFloat16Bits && !isNumbers) refuse(Type.name, kind);
  if (array.length !== length) refuse(`${length} elements`, array.length);
  if (!isNumbers) return new globalThis[kind](array);

  const copy = new Type(length);
  const isFloat = dataType.startsWith("float");
  const convert = dataType.endsWith("int64") ? BigInt : Number;
  for (const [place, x] of array.entries()) {
    const isNumber = typeof x === "bigint" || (isFloat ? typeof x === "number" : Number.isInteger(x));
    if (isNumber) copy[place] = convert(x);
    if (!isNumber || (!isFloat && copy[place] != x)) {
      refuse("numbers of that type", `the ${typeof x} ${String(x)} at index ${place}`);
    }
  }
  return copy;
}
