// Runs one of WPT's scripts, and prints whether each subtest passes: ROOT SCRIPT VARIANT.
'use strict';
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');

const [root, script, search] = process.argv.slice(2);
const load = (filename) => vm.runInThisContext(fs.readFileSync(filename, 'utf8'), {filename});
Object.assign(globalThis, {self: globalThis, location: {search}});
load(path.join(root, 'resources/testharness.js'));
globalThis.window = globalThis;
// Node 20 lacks these parts of the language.
globalThis.Float16Array ??= class extends Uint16Array {};
ArrayBuffer.prototype.transfer ??= function() { return structuredClone(this, {transfer: [this]}); };
add_completion_callback((tests) => {
  console.log(JSON.stringify(tests.map(({name, status, message}) => [name, status, message])));
});
Set.prototype.difference ??= function(other) { return new Set([...this].filter((x) => !other.has(x))); };
for (const [, name] of fs.readFileSync(script, 'utf8').matchAll(/^\/\/ META: script=(.*)/gm)) {
  load(path.join(name.startsWith('/') ? root : path.dirname(script), name));
}
load(script);
