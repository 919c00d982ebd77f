// A worker that carries one thread's calls to Python. A frame is two lengths, JSON text and bytes.
'use strict';
const fs = require('node:fs');
const net = require('node:net');
const {address, token, port, ready, isWatching} = require('node:worker_threads').workerData;

const GONE = 'webnn-py has ended, so WebNN is no longer available';
const socket = net.connect({...address, noDelay: true});
let isAwaited = false;

function answer(text, data) {
  isAwaited = false;
  port.postMessage([text, data], data ? [data] : []);
  Atomics.store(ready, 0, 1);
  Atomics.notify(ready, 0);
}
const refuse = () => answer(JSON.stringify(['OperationError', GONE]));

port.on('message', ([text, data = new ArrayBuffer(0)]) => {
  if (socket.destroyed) return refuse();
  isAwaited = true;
  const frame = Buffer.concat([Buffer.alloc(16), Buffer.from(text)]);
  frame.writeBigUInt64LE(BigInt(frame.length - 16), 0);
  frame.writeBigUInt64LE(BigInt(data.byteLength), 8);
  socket.write(frame);
  if (data.byteLength) socket.write(new Uint8Array(data));
});

// The parts of the frame that is coming in: its lengths at first, and then its text and its bytes.
let parts = [Buffer.alloc(16)];
let [place, filled] = [0, 0];
socket.on('data', (chunk) => {
  while (place < parts.length) {
    const piece = chunk.subarray(0, parts[place].length - filled);
    parts[place].set(piece, filled);
    [chunk, filled] = [chunk.subarray(piece.length), filled + piece.length];
    if (filled < parts[place].length) return;
    [place, filled] = [place + 1, 0];
    if (place === 1) parts.push(...[0, 8].map((at) => new Uint8Array(Number(parts[0].readBigUInt64LE(at)))));
  }
  answer(Buffer.from(parts[1]).toString(), parts[2].buffer);
  [parts, place] = [[Buffer.alloc(16)], 0];
});

socket.on('error', () => {});  // 'close' follows.
socket.on('close', () => {
  if (isWatching) {  // Python waits for this process, so it must have been killed.
    fs.writeSync(2, `error: ${GONE}\n`);
    process.kill(process.pid, 'SIGTERM');
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), 1000);
  }
  if (isAwaited) refuse();
});
socket.write(token);
