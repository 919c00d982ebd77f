// As much of a browser and of testharness.js as a table file needs in order to load.
// Subtests are never run here: only the tables are wanted.
'use strict';

(() => {
  const ignore = () => {};

  const clone = (value) => {
    if (typeof value !== 'object' || value === null) return value;
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return value.slice();
    if (Array.isArray(value)) return value.map(clone);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, clone(item)]));
  };

  // The query is always empty, so that no file filters its cases.
  class URLSearchParams {
    get() { return null; }
    getAll() { return []; }
    has() { return false; }
  }

  Object.assign(globalThis, {
    self: globalThis,
    window: globalThis,
    location: {search: ''},
    navigator: {ml: {}},
    console: {log: ignore, info: ignore, warn: ignore, error: ignore, debug: ignore},
    structuredClone: clone,
    URLSearchParams,
    setup: ignore,
    promise_setup: ignore,
    test: ignore,
    promise_test: ignore,
  });
})();
