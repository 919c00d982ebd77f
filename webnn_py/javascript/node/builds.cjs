// In Node, onnxruntime-web resolves to a build that lacks WebNN. Its build for browsers runs too.
'use strict';
const v8 = require('node:v8');

// From the path or URL of any module to the one to load.
exports.withWebNN = (place) => {
  if (!/[\\/]dist[\\/]ort\.[\w.]+$/.test(place)) return place;
  // V8 would optimize the huge functions that load a model, for minutes, and Node waits for that.
  v8.setFlagsFromString('--wasm-tiering-budget=2000000000');
  return place.replace(/ort\.node\.(?=min\.m?js$)/, 'ort.all.');
};
