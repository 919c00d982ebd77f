// Calls to Python, over the host's `port.transmit`, which sends text and bytes and gives the same.
// Like its neighbours, this file is one function, so that it adds no names of its own.
(port) => {
  'use strict';
  const {parse, stringify} = JSON;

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
    const [text, data] = port.transmit(encode(request), bytes);
    const [error, value] = parse(text);
    if (error) throw error === 'TypeError' ? new TypeError(value) : new DOMException(value, error);
    return [value, data];
  };
  port.call = (...request) => port.exchange(request)[0];
};
