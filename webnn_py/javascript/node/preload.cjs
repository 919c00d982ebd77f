// Node loads this first in every process and worker of a run. It puts WebNN in place.
'use strict';
const fs = require('node:fs');
const Module = require('node:module');
const os = require('node:os');
const path = require('node:path');
const {pathToFileURL} = require('node:url');
const vm = require('node:vm');
const threads = require('node:worker_threads');
const {withWebNN} = require('./builds.cjs');

// A builder's mistake must throw at the call, so the call blocks while a worker uses the socket.
function transport(run) {
  let link;
  const open = (isWatching) => {
    const {port1, port2} = new threads.MessageChannel();
    const ready = new Int32Array(new SharedArrayBuffer(4));
    const workerData = {address: run.address, token: run.token, port: port2, ready, isWatching};
    const options = {workerData, transferList: [port2], env: {}, execArgv: []};
    new threads.Worker(path.join(__dirname, 'courier.cjs'), options).unref();
    return {port: port1, ready};
  };
  if (threads.isMainThread && process.ppid === run.parent) link = open(true);

  return (text, bytes) => {
    const {port, ready} = link ??= open(false);
    const copy = bytes && new Uint8Array(bytes).buffer;
    Atomics.store(ready, 0, 0);
    port.postMessage([text, copy], copy ? [copy] : []);
    Atomics.wait(ready, 0, 0);
    return threads.receiveMessageOnPort(port).message;
  };
}

function installWebNN(run) {
  const port = {transmit: transport(run), later: setImmediate, declarations: run.declarations};
  for (const name of ['calls', 'webidl', 'webnn']) {
    const filename = path.join(__dirname, '..', 'scripts', `${name}.js`);
    vm.runInThisContext(fs.readFileSync(filename, 'utf8'), {filename})(port);
  }
  if (!globalThis.navigator) {  // Node has one from version 21.
    const own = {hardwareConcurrency: os.availableParallelism(), userAgent: 'webnn-py'};
    globalThis.navigator = port.idl.define('Navigator', {attributes: Object.keys(own)})(own);
  }
  const property = {get: () => port.ml, enumerable: true, configurable: true};
  Object.defineProperty(Object.getPrototypeOf(navigator), 'ml', property);
}

function suitOnnxRuntimeWeb() {
  globalThis.GPUDevice ??= class GPUDevice {};  // It asks whether its options are one.
  const resolve = Module._resolveFilename;
  Module._resolveFilename = function(...values) {
    return withWebNN(resolve.apply(this, values));
  };
  if (Module.registerHooks) {  // Node 26 warns of the older way.
    Module.registerHooks({resolve(specifier, context, next) {
      const found = next(specifier, context);
      return {...found, url: withWebNN(found.url)};
    }});
  } else if (threads.isMainThread || threads.parentPort) {  // The thread of the hooks has neither.
    Module.register?.(pathToFileURL(path.join(__dirname, 'hooks.mjs')));
  }
}

// A process that starts after the run has ended finds no file, and so has no WebNN.
const file = process.env.WEBNN_NODE_RUN;
if (file && fs.existsSync(file)) {
  installWebNN(JSON.parse(fs.readFileSync(file, 'utf8')));
  suitOnnxRuntimeWeb();
}
