// Runs a model through the onnxruntime-web of the working folder's project, on WebNN.
// The folder that it is given has job.json and the inputs, and gets the log and the outputs.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const {createRequire} = require('node:module');

const inFolder = (name) => path.join(process.argv[2], name);
const job = JSON.parse(fs.readFileSync(inFolder('job.json'), 'utf8'));
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: globalThis.Float16Array ?? Uint16Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};

async function run(result) {
  const fromProject = createRequire(path.join(process.cwd(), 'script.cjs'));
  try {
    fromProject.resolve('onnxruntime-web');
  } catch {
    return;
  }
  const ort = fromProject('onnxruntime-web');
  result.version = ort.env.versions.web;
  Object.assign(ort.env, {logLevel: 'verbose'}).wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(fs.readFileSync(job.model), {
    executionProviders: ['webnn'],
    freeDimensionOverrides: job.dimensions,
    externalData: job.externalData.map(([name, file]) => ({path: name, data: fs.readFileSync(file)})),
    logSeverityLevel: 0,
  });
  const feeds = job.inputs.map(([name, type, shape], place) => {
    const {buffer} = new Uint8Array(fs.readFileSync(inFolder(`input${place}`)));
    return [name, new ort.Tensor(type, new ARRAYS[type](buffer), shape)];
  });
  const outputs = await session.run(Object.fromEntries(feeds));
  result.outputs = Object.entries(outputs).map(([name, {type, dims, data}], place) => {
    fs.writeFileSync(inFolder(`output${place}`), data);
    return [name, type, dims];
  });
}

const result = {};
const end = (error) => {
  if (error !== undefined) result.error = String(error?.message ?? error);
  fs.writeFileSync(inFolder('result.json'), JSON.stringify(result));
  process.exit();
};
process.on('uncaughtException', end);  // The package lets some of its promises reject unheard.
run(result).then(end, end);
