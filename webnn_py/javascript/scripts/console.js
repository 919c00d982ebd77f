// console, which shows values much as Node.js does.
(port) => {
  'use strict';
  const [MAX_ITEMS, MAX_DEPTH] = [100, 4];

  const show = (value, depth = 0) => {
    if (typeof value === 'string') return depth ? JSON.stringify(value) : value;
    if (typeof value === 'bigint') return `${value}n`;
    if (typeof value === 'function') return `[Function ${value.name}]`;
    if (typeof value !== 'object' || !value) return Object.is(value, -0) ? '-0' : String(value);
    if (value instanceof Error) return `${value}\n${value.stack}`.trimEnd();
    if (value instanceof Date || value instanceof RegExp) return String(value);
    const kind = value.constructor?.name ?? 'Object';
    if (depth > MAX_DEPTH) return `[${kind}]`;
    if (value[Symbol.iterator] && (value.length ?? value.size) !== undefined) {
      const count = value.length ?? value.size;
      const items = [...Iterator.from(value).take(MAX_ITEMS)].map((item) => show(item, depth + 1));
      if (count > MAX_ITEMS) items.push(`... ${count - MAX_ITEMS} more`);
      return `${Array.isArray(value) ? '' : `${kind}(${count}) `}[${items.join(', ')}]`;
    }
    const members = 'byteLength' in value ? [`byteLength: ${value.byteLength}`] : [];
    for (const key in value) {
      const isMethod = typeof value[key] === 'function' && !Object.hasOwn(value, key);
      if (!isMethod) members.push(`${key}: ${show(value[key], depth + 1)}`);
    }
    return `${kind === 'Object' ? '' : `${kind} `}{${members.join(', ')}}`;
  };

  const formats = {s: show, o: show, O: show, d: parseInt, i: parseInt, f: parseFloat, c: () => ''};
  const format = (first, ...rest) => {
    const fill = (whole, letter) => (rest.length ? formats[letter](rest.shift()) : whole);
    const head = typeof first === 'string' ? first.replace(/%([soOdifc])/g, fill) : show(first);
    return [head, ...rest.map((value) => show(value))].join(' ');
  };
  const printer = (isError) => (...values) =>
    void port.call('print', values.length ? format(...values) : '', isError);
  const [log, error] = [printer(false), printer(true)];

  const [starts, counts] = [new Map(), new Map()];
  const timeLog = (name = 'default') =>
    log(`${name}: ${(performance.now() - starts.get(name)).toFixed(3)} ms`);
  globalThis.console = {
    log, info: log, debug: log, dir: log, table: log, group: log, groupCollapsed: log,
    error, warn: error, trace: error,
    groupEnd() {},
    assert: (condition, ...values) => (condition ? undefined : error('Assertion failed', ...values)),
    count: (name = 'default') => log(`${name}: ${counts.set(name, ~~counts.get(name) + 1).get(name)}`),
    time: (name = 'default') => void starts.set(name, performance.now()),
    timeLog,
    timeEnd: timeLog,
  };
};
