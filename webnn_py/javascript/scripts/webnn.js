// navigator.ml and its interfaces. Each call is converted here and carried out in Python.
(port) => {
  'use strict';
  const {call, exchange, idl} = port;
  const {boolean, buffer, define, dictionary, handle, record, sequence, stateOf, string} = idl;
  idl.MLOperand = handle('MLOperand');

  const unreachable = [];
  const registry = new FinalizationRegistry((id) => {
    if (unreachable.push(id) === 1) queueMicrotask(() => call('release', unreachable.splice(0)));
  });
  const held = (state) => {
    registry.register(state, state.handle);
    return state;
  };
  const described = ([id, dataType, shape], rest) =>
    held({handle: id, dataType, shape: Object.freeze(shape), ...rest});

  // The work is done already. The promise settles in a task, unless something was destroyed first.
  const later = (finish, ...needed) => {
    const {stack} = new Error();
    return new Promise((resolve, reject) => port.later(() => {
      try {
        const gone = needed.find((state) => state.isDestroyed);
        if (gone) throw new DOMException(`the ${gone.kind} was destroyed`, 'InvalidStateError');
        resolve(finish());
      } catch (error) {
        reject(Object.defineProperty(error, 'stack', {value: stack}));
      }
    }));
  };
  const destroy = (state) => {
    state.isDestroyed = true;
    const message = call('destroy', state.handle);
    state.lose?.({message});
  };

  const shapeAndType = {dataType: string, shape: sequence(idl.enforced)};
  const required = Object.keys(shapeAndType);
  const operandDescriptor = dictionary(shapeAndType, required);
  const tensorDescriptor = dictionary({...shapeAndType, readable: boolean, writable: boolean}, required);
  const namedTensors = record(handle('MLTensor'));

  const newOperand = define('MLOperand', {attributes: ['dataType', 'shape']});
  const newGraph = define('MLGraph', {attributes: ['devices'], methods: {destroy}});  // A proposal.
  const newTensor = define('MLTensor', {
    attributes: ['dataType', 'shape', 'readable', 'writable', 'constant'],
    methods: {destroy},
  });

  const newContext = define('MLContext', {
    attributes: ['accelerated', 'lost'],
    promising: ['createTensor', 'createConstantTensor', 'readTensor', 'lost'],
    methods: {
      destroy,
      opSupportLimits: (context) =>
        JSON.parse(context.limits ??= JSON.stringify(call('limits', context.handle))),

      createTensor(context, descriptor) {
        const {shape, dataType, readable = false, writable = false} =
            tensorDescriptor(descriptor, 'descriptor');
        const made = call('createTensor', context.handle, shape, dataType, readable, writable);
        const tensor = newTensor(described(made, {readable, writable, constant: false}));
        return later(() => tensor, context);
      },

      createConstantTensor(context, descriptor, inputData) {
        const {shape, dataType} = operandDescriptor(descriptor, 'descriptor');
        const {kind, bytes} = buffer(inputData, 'inputData');
        const [made] = exchange(['createConstantTensor', context.handle, shape, dataType, kind], bytes());
        const tensor = newTensor(described(made, {readable: false, writable: false, constant: true}));
        return later(() => tensor, context);
      },

      writeTensor(context, tensor, inputData) {
        const target = stateOf('MLTensor', tensor, 'tensor');
        const {kind, bytes} = buffer(inputData, 'inputData');
        exchange(['writeTensor', context.handle, target.handle, kind], bytes());
      },

      readTensor(context, tensor, ...rest) {
        const source = stateOf('MLTensor', tensor, 'tensor');
        const target = rest.length ? buffer(rest[0], 'outputData') : undefined;
        const [, data] =
            exchange(['readTensor', context.handle, source.handle, target?.kind, target?.bytes().length]);
        return later(() => {
          if (!target) return data;
          if (!target.bytes().length) throw new TypeError('readTensor: outputData was detached');
          target.bytes().set(new Uint8Array(data));
        }, context, source);
      },

      dispatch(context, graph, inputs, outputs) {
        call('dispatch', context.handle, handle('MLGraph')(graph, 'graph'),
             namedTensors(inputs, 'inputs'), namedTensors(outputs, 'outputs'));
      },
    },
  });

  const operand = (builder, made) => newOperand(described(made, {builder}));
  const converter = (type) => (Array.isArray(type) ? idl[type[0]](converter(type[1])) : idl[type]);
  const converters = (types) => Object.entries(types).map(([key, type]) => [key, converter(type)]);

  const operator = ([name, {parameters, options, returnsList}]) => {
    const positional = converters(parameters);
    const readOptions = dictionary(Object.fromEntries(converters(options)));
    const run = (builder, ...values) => {
      const pairs = positional.map(([key, convert], i) => [key, convert(values[i], `${name}: ${key}`)]);
      pairs.push(...Object.entries(readOptions(values[positional.length], `${name}: options`)));
      const results = call('operator', builder.handle, name, pairs).map((x) => operand(builder, x));
      return returnsList ? results : results[0];
    };
    return [name, Object.assign(run, {required: positional.length})];
  };

  define('MLGraphBuilder', {
    construct(value) {
      const context = stateOf('MLContext', value, 'context');
      return held({handle: call('createBuilder', context.handle), context});
    },
    promising: ['build'],
    methods: {
      ...Object.fromEntries(Object.entries(port.declarations ?? call('declarations')).map(operator)),

      input(builder, name, descriptor) {
        const [text, {shape, dataType}] = [string(name), operandDescriptor(descriptor, 'descriptor')];
        return operand(builder, call('input', builder.handle, text, shape, dataType));
      },

      constant(builder, first, ...rest) {
        if (!rest.length) {
          const tensor = handle('MLTensor')(first, 'constant: its only argument');
          return operand(builder, call('constantFromTensor', builder.handle, tensor));
        }
        if (first != null && Object(first) !== first) {
          return operand(builder, call('scalar', builder.handle, string(first), idl.MLNumber(rest[0])));
        }
        const {shape, dataType} = operandDescriptor(first, 'descriptor');
        const {kind, bytes} = buffer(rest[0], 'buffer');
        return operand(builder, exchange(['constant', builder.handle, shape, dataType, kind], bytes())[0]);
      },

      build(builder, outputs) {
        const [id, devices] = call('build', builder.handle, record(idl.MLOperand)(outputs, 'outputs'));
        const graph = newGraph(held({handle: id, devices: Object.freeze(devices)}));
        return later(() => graph, builder.context);
      },
    },
  });

  const contextOptions = dictionary({accelerated: boolean, deviceType: string, powerPreference: string});
  const newML = define('ML', {
    promising: ['createContext'],
    methods: {
      createContext(_, options = {}) {
        const {deviceType, powerPreference = 'default', accelerated: mayBe = true} =
            contextOptions(options, 'options');
        const [id, accelerated] = call('createContext', deviceType, powerPreference, mayBe);
        let lose;
        const lost = new Promise((resolve) => { lose = resolve; });
        const context = newContext(held({handle: id, accelerated, lost, lose}));
        return later(() => context);
      },
    },
  });

  port.ml = newML({});
};
