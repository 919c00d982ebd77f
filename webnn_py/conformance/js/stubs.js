// As much of a browser and of testharness.js as a table file needs in order to load.
// Subtests are only counted here.
'use strict';

(() => {
  const ignore = () => {};
  const count = () => { globalThis.webnnPySubtests++; };

  Object.assign(globalThis, {
    webnnPySubtests: 0,
    location: {search: ''},  // So that no file filters its cases.
    navigator: {ml: {}},
    console: {log: ignore, info: ignore, warn: ignore, error: ignore, debug: ignore},
    setup: ignore,
    promise_setup: ignore,
    test: count,
    async_test: count,
    promise_test: count,
  });
})();
