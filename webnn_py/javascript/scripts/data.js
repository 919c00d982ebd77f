// The globals that need nothing of Python, so that the reader of tables has them too.
() => {
  'use strict';
  const structuredClone = (original, {transfer = []} = {}) => {
    const copies = new Map([...transfer].map((buffer) => [buffer, buffer.slice()]));
    const clone = (value) => {
      if (typeof value === 'function' || typeof value === 'symbol') {
        throw new DOMException(`a ${typeof value} cannot be cloned`, 'DataCloneError');
      }
      if (typeof value !== 'object' || !value || value instanceof SharedArrayBuffer) return value;
      if (copies.has(value)) return copies.get(value);
      const keep = (copy) => copies.set(value, copy).get(value);
      if (value instanceof ArrayBuffer) return keep(value.slice());
      if (value instanceof Date || value instanceof RegExp) return keep(new value.constructor(value));
      if (value instanceof Error) return keep(new value.constructor(value.message));
      if (ArrayBuffer.isView(value)) {
        const length = value.length ?? value.byteLength;
        return keep(new value.constructor(clone(value.buffer), value.byteOffset, length));
      }
      const isCollection = value instanceof Map || value instanceof Set;
      const empty = Array.isArray(value) ? Array(value.length) : {};
      const copy = keep(isCollection ? new value.constructor() : empty);
      if (value instanceof Map) value.forEach((item, key) => copy.set(clone(key), clone(item)));
      if (value instanceof Set) value.forEach((item) => copy.add(clone(item)));
      for (const [key, item] of Object.entries(value)) copy[key] = clone(item);
      return copy;
    };
    const copy = clone(original);
    for (const buffer of transfer) buffer.transfer(0);
    return copy;
  };

  class URLSearchParams {
    #pairs;
    constructor(query = '') {
      if (typeof query === 'object') {
        const pairs = query[Symbol.iterator] ? query : Object.entries(query);
        this.#pairs = Array.from(pairs, (pair) => pair.map(String));
        return;
      }
      const decode = (text) =>
        text.replaceAll('+', ' ').replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent);
      this.#pairs = String(query).replace(/^\?/, '').split('&').filter(Boolean)
          .map((pair) => pair.match(/([^=]*)=?(.*)/s).slice(1).map(decode));
    }
    getAll(name) { return this.#pairs.filter(([key]) => key === name).map(([, value]) => value); }
    get(name) { return this.getAll(name)[0] ?? null; }
    has(name) { return this.get(name) !== null; }
    entries() { return this.#pairs.values(); }
    [Symbol.iterator]() { return this.entries(); }
  }

  Object.assign(globalThis, {self: globalThis, window: globalThis, structuredClone, URLSearchParams});
};
