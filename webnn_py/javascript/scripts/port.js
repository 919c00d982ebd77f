// In quickjs: the way to Python, the queue of tasks, and exceptions that nothing catches.
(port) => {
  'use strict';
  const {stringify} = JSON;
  const now = performance.now.bind(performance);
  Error.stackTraceLimit = 32;

  port.transmit = (text, bytes) => {
    [port.text, port.data] = [text, bytes];
    if (!port.signal(0)) throw new InternalError('out of memory');
    const answer = [port.text, port.data];
    port.data = undefined;
    return answer;
  };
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
