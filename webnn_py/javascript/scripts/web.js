// URLs, text and fetch, as far as scripts that load weights and tables need them.
(port, address) => {
  'use strict';
  class URL {
    constructor(reference, base = '') {
      const [scheme, host, pathname, query, fragment] =
          port.call('parseUrl', String(reference), String(base));
      const [search, hash] = [query && `?${query}`, fragment && `#${fragment}`];
      const href = `${scheme}://${host}${pathname}${search}${hash}`;
      const searchParams = new URLSearchParams(search);
      Object.assign(this, {href, protocol: `${scheme}:`, host, pathname, search, searchParams, hash});
    }
    toString() { return this.href; }
    toJSON() { return this.href; }
  }

  class TextDecoder {
    constructor(encoding = 'utf-8') {
      if (!/^utf-?8$/i.test(encoding)) throw new RangeError('only UTF-8 can be decoded');
    }
    decode(source = new ArrayBuffer(), {stream} = {}) {
      if (stream) throw new DOMException('streams cannot be decoded', 'NotSupportedError');
      return port.exchange(['decode'], port.idl.buffer(source, 'source').bytes())[0];
    }
  }

  class TextEncoder {
    encode(text = '') {
      const bytes = unescape(encodeURIComponent(String(text).toWellFormed()));
      return Uint8Array.from(bytes, (character) => character.charCodeAt(0));
    }
  }

  const fetch = async (resource) => {
    const [[status, url], body] = port.exchange(['fetch', String(resource)]);
    const text = async () => new TextDecoder().decode(body);
    return {
      url,
      status,
      ok: status === 200,
      statusText: status === 200 ? 'OK' : 'Not Found',
      arrayBuffer: async () => body,
      bytes: async () => new Uint8Array(body),
      text,
      json: async () => JSON.parse(await text()),
    };
  };

  Object.assign(globalThis, {
    URL, TextDecoder, TextEncoder, fetch,
    location: new URL(address),
    isSecureContext: true,
    crossOriginIsolated: true,
  });
};
