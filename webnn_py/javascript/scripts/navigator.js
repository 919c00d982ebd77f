// quickjs has no `navigator` of its own.
({idl, ml}) => {
  globalThis.navigator = idl.define('Navigator', {attributes: ['ml', 'userAgent']})(
      {ml, userAgent: 'webnn-py'});
};
