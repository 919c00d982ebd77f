// Hands the results of a checkout's testharness.js to Python.
(port, title) => {
  'use strict';
  const is = (answer) => () => answer;
  globalThis.GLOBAL = {isWindow: is(true), isWorker: is(false), isShadowRealm: is(false)};
  port.idl.define('Window', {});  // idlharness.js tells the kind of scope by this.
  if (title) globalThis.META_TITLE = title;
  delete globalThis.port;

  const stacks = new WeakMap();
  const text = (test) => (/(^|: )null$/.test(test.message ?? '') && port.outOfMemory()) ||
      `${test.message ?? ''}\n    at ${stacks.get(test) ?? test.stack ?? ''}`;
  const send = (test) => port.call('result', test.index, test.name, test.status, text(test));

  // testharness.js keeps the text of what a promise_test rejects with, but not its stack.
  const promiseTest = promise_test;
  globalThis.promise_test = (body, ...rest) => promiseTest(function(test) {
    const promise = body.call(this, test);
    if (promise instanceof Promise) promise.catch((error) => stacks.set(test, error?.stack));
    return promise;
  }, ...rest);

  add_result_callback(send);
  add_completion_callback((tests, harness) => {
    tests.forEach(send);
    if (!harness.status) port.firstUncaught = undefined;
    // The harness no longer listens, but the last subtest may have left a rejection behind.
    port.later(() => {
      const status = harness.status || (port.firstUncaught ? 1 : 0);
      port.call('complete', status, port.firstUncaught ?? text(harness));
      port.isStopped = true;
    });
  });
  port.goesOnAfterErrors = true;  // testharness.js listens for them.
  port.onIdle = timeout;  // Nothing is left that could end a subtest.
};
