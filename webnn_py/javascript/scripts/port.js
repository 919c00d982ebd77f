// The way to Python, the queue of tasks, and what happens to exceptions that nothing catches.
// Like its neighbours, this file is one function, so that it adds no names of its own.
(port) => {
  'use strict';
  const {parse, stringify} = JSON;
  const now = performance.now.bind(performance);
  Error.stackTraceLimit = 32;

  // As Python reads JSON: it has NaN and the infinities, and tells integers from doubles.
  const encode = (value) => {
    if (Array.isArray(value)) return `[${value.map(encode).join()}]`;
    // Python refuses thousands of digits, and every type saturates long before.
    if (typeof value === 'bigint') return String(value).slice(0, 400);
    if (typeof value !== 'number') return stringify(value ?? null);
    if (Object.is(value, -0)) return '-0.0';
    return Number.isSafeInteger(value) ? String(value) : value.toExponential();
  };

  // Gives the result and its bytes.
  port.exchange = (request, bytes) => {
    port.text = encode(request);
    port.data = bytes;
    if (!port.signal(0)) throw new InternalError('out of memory');
    const [[error, value], data] = [parse(port.text), port.data];
    port.data = undefined;
    if (error) throw error === 'TypeError' ? new TypeError(value) : new DOMException(value, error);
    return [value, data];
  };
  port.call = (...request) => port.exchange(request)[0];
  port.resolveModule = (name, base) => port.call('resolveModule', name, base);
  port.readModule = (url) => port.call('readModule', url);

  // With no memory left for an error object, the engine throws null.
  port.outOfMemory = () => port.signal(1) && 'InternalError: out of memory';

  port.describe = (error, stack = '') => {
    try {
      const isData = error instanceof Object && !(error instanceof Error) && !error.stack;
      const text = (error === null && port.outOfMemory()) || (isData ? stringify : String)(error);
      return `${text}\n${error?.stack ?? ''}${stack}`;
    } catch {
      return `an exception that has no text\n${stack}`;
    }
  };

  const listeners = {error: new Set(), unhandledrejection: new Set()};
  const report = (type, error, stack) => {
    let isHandled = false;
    const preventDefault = () => { isHandled = true; };
    const event = {type, error, reason: error, message: error?.message, preventDefault};
    port.firstUncaught ??= port.describe(error, stack);
    try {
      for (const listener of listeners[type]) listener(event);
    } finally {
      if (!isHandled && !port.goesOnAfterErrors) {
        port.isStopped = true;
        port.call('uncaught', port.describe(error, stack));
      }
    }
    return '';
  };
  port.onThrown = (error) => report('error', error);

  // The stack of the rejection stands in where the reason is not an Error.
  const rejected = new Map();
  port.onRejected = (promise, reason) => void rejected.set(promise, [reason, new Error().stack]);
  port.onHandled = (promise) => void rejected.delete(promise);

  const immediate = [];
  const timers = new Map();
  let timerCount = 0;
  port.later = (task) => void immediate.push(task);

  const startTimer = (repeats) => (callback, delay, ...values) => {
    const wait = Math.max(0, delay | 0);
    const timer = {id: ++timerCount, due: now() + wait};
    timer.run = () => {
      timer.due = now() + wait;
      if (!repeats) timers.delete(timer.id);
      callback(...values);
    };
    timers.set(timer.id, timer);
    return timer.id;
  };
  const stopTimer = (id) => void timers.delete(Number(id));

  // Runs what is due. Gives the milliseconds until it is worth calling again.
  port.nextTask = () => {
    for (const [promise, [reason, stack]] of rejected) {
      rejected.delete(promise);
      if (!port.isStopped) report('unhandledrejection', reason, stack);
      return 0;
    }
    if (port.isStopped) return Infinity;
    let first;
    for (const timer of timers.values()) if (!(first?.due <= timer.due)) first = timer;
    const wait = first ? first.due - now() : Infinity;
    let task = wait <= 0 ? first.run : immediate.shift();
    if (!task && !first) [task, port.onIdle] = [port.onIdle, null];
    if (!task) return wait;
    try {
      task();
    } catch (error) {
      port.onThrown(error);
    }
    return 0;
  };

  Object.assign(globalThis, {
    setTimeout: startTimer(false),
    setInterval: startTimer(true),
    clearTimeout: stopTimer,
    clearInterval: stopTimer,
    addEventListener: (type, listener) => void listeners[type]?.add(listener),
    removeEventListener: (type, listener) => void listeners[type]?.delete(listener),
  });
};
