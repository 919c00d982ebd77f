// WebIDL's conversions and interface objects. A conversion gives what Python is sent; ranges and
// the values of enums are checked there.
(port) => {
  'use strict';
  const refuse = (name, wanted) => { throw new TypeError(`${name} must be ${wanted}`); };
  const isObject = (value) => Object(value) === value;
  const getter = (owner, key) => Object.getOwnPropertyDescriptor(owner.prototype, key).get;
  const typedArrayName = getter(Object.getPrototypeOf(Uint8Array), Symbol.toStringTag);

  // The hidden state of each interface's objects.
  const states = new WeakMap();
  const stateOf = (kind, value, name) => {
    const state = states.get(value);
    return state?.kind === kind ? state : refuse(name, `an ${kind}`);
  };

  const sequence = (item) => (value, name) => {
    if (!isObject(value) || !value[Symbol.iterator]) refuse(name, 'a sequence');
    return Array.from(value, (element) => item(element, `each of ${name}`));
  };

  const idl = port.idl = {
    stateOf,
    sequence,
    boolean: (value) => Boolean(value),
    string: (value) => `${value}`.toWellFormed(),
    double: (value) => +value,
    float: (value) => Math.fround(value),
    enforced: (value) => Math.trunc(value) + 0,
    wrapped: (value) => +value >>> 0,
    MLNumber: (value) => -(-value),  // ToNumeric
    oneOrSequence: (item) => (value, name) =>
      (isObject(value) && value[Symbol.iterator] ? sequence(item) : item)(value, name),
    handle: (kind) => (value, name) => stateOf(kind, value, name).handle,

    record: (item) => (value, name) => {
      if (!isObject(value)) refuse(name, 'an object');
      return Object.keys(value).map((key) => [idl.string(key), item(value[key], `${name}.${key}`)]);
    },

    // Gives the members that are present.
    dictionary: (members, required = []) => (value, name) => {
      if (value != null && !isObject(value)) refuse(name, 'an object');
      const found = {};
      for (const [key, convert] of Object.entries(members)) {
        const member = value?.[key];
        if (member !== undefined) found[key] = convert(member, `${name}.${key}`);
        else if (required.includes(key)) refuse(`${name}.${key}`, 'given');
      }
      return found;
    },

    // An AllowSharedBufferSource. Once it is detached, it has no bytes.
    buffer: (value, name) => {
      const isView = ArrayBuffer.isView(value);
      const whole = isView ? value.buffer : value;
      // Not by `instanceof`, since a test runner may give a script a realm of its own.
      if (!/^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(whole))) {
        refuse(name, 'an ArrayBuffer or a view of one');
      }
      if (whole.resizable || whole.growable) refuse(name, 'of a fixed length');
      return {
        kind: isView ? typedArrayName.call(value) ?? 'DataView' : 'ArrayBuffer',
        bytes: () => !whole.byteLength ? new Uint8Array() :
            new Uint8Array(whole, isView ? value.byteOffset : 0, value.byteLength),
      };
    },

    // Defines a global interface, and gives the function that makes an object from its state.
    // A method takes that state first. Its `length` less one is the number of required arguments.
    define(kind, {construct, attributes = [], methods = {}, promising = []}) {
      const create = (state, prototype = Interface.prototype) => {
        const object = Object.create(prototype);
        states.set(object, Object.assign(state, {kind}));
        return object;
      };
      function Interface(...values) {
        if (!new.target || !construct) throw new TypeError(`${kind}: illegal constructor`);
        return create(construct(...values), new.target.prototype);
      }
      const shape = (f, name, length) =>
        Object.defineProperties(f, {name: {value: name}, length: {value: length}});
      const {prototype} = shape(Interface, kind, construct?.length ?? 0);
      Object.defineProperty(Interface, 'prototype', {writable: false});
      Object.defineProperty(prototype, Symbol.toStringTag, {value: kind, configurable: true});

      const member = (name, run) => ({member(...values) {
        try {
          return run(stateOf(kind, this, 'this'), values);
        } catch (error) {
          if (promising.includes(name)) return Promise.reject(error);
          throw error;
        }
      }}).member;

      for (const name of attributes) {
        const get = member(name, (state) => state[name]);
        const attribute = {get: shape(get, `get ${name}`, 0), enumerable: true, configurable: true};
        Object.defineProperty(prototype, name, attribute);
      }
      for (const [name, run] of Object.entries(methods)) {
        const required = run.required ?? Math.max(0, run.length - 1);
        const method = member(name, (state, values) => {
          if (values.length >= required) return run(state, ...values);
          throw new TypeError(`${name}: takes ${required} arguments, not ${values.length}`);
        });
        prototype[name] = shape(method, name, required);
      }
      Object.defineProperty(globalThis, kind, {value: Interface, writable: true, configurable: true});
      return create;
    },
  };
};
