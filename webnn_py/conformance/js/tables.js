// Records the cases that a file registers, and stands in for utils.js when a file comes alone.
// The stand-ins are properties of globalThis, so any declaration in utils.js or the file wins.
'use strict';

const webnnPyTables = (() => {
  const cases = [];
  let isWhole = false;  // Whether the file is for the helper that takes whole tables.
  let builtIn;  // The built-in tolerances of the case in hand.

  // Today: (cases, runner, tolerance). Before: (runner, tolerance, case), once a case.
  const register = (...args) => {
    isWhole = Array.isArray(args[0]);
    const [tests, runner, tolerance] = isWhole ? args : [[args[2]], ...args];
    for (const test of tests) cases.push({test, runner, tolerance});
  };

  // Strings keep what JSON would lose.
  const encode = (_, value) => {
    if (typeof value === 'bigint') return String(value);
    if (ArrayBuffer.isView(value)) return Array.from(value);
    if (typeof value !== 'number') return value;
    if (!Number.isFinite(value)) return String(value);
    if (Object.is(value, -0)) return '-0';
    const size = Math.abs(value);
    return size > Number.MAX_SAFE_INTEGER && size <= 2 ** 64 ? String(BigInt(value)) : value;
  };

  const list = () => JSON.stringify({
    tests: cases.map(({test}) => test && {name: test.name, graph: test.graph}),
    ownRunners: cases.filter(({test}) => test).map(({runner}) => runner !== buildAndExecuteGraph),
    isWhole,
    subtests: webnnPySubtests,
  }, encode);

  // `facts` has, for each case, its operands and built-in tolerances, or null if it has no graph.
  const tolerances = (facts) => JSON.stringify(
    cases.filter(({test}) => test).map(({test, tolerance}, index) => {
      builtIn = facts[index];
      if (!builtIn) return null;
      try {
        const {metricType, value} = tolerance(test.graph, builtIn.operands);
        return {metricType, value: typeof value === 'bigint' ? Number(value) : value};
      } catch (error) {
        return {error: String(error)};
      }
    }));

  const whole = () => ({...builtIn.whole});
  // WPT's sum has no share for these. A file that tests one of them alone gives its tolerance.
  const unlisted = new Set([
    'cast', 'cumulativeSum', 'dequantizeLinear', 'div', 'exp', 'gru', 'gruCell',
    'instanceNormalization', 'layerNormalization', 'lstm', 'lstmCell', 'pow', 'quantizeLinear',
    'reciprocal', 'sqrt',
  ]);
  const sum = ({operators}) => operators.length === 1 ? whole() : {
    metricType: 'ULP',
    value: operators.reduce((total, {name}, place) => {
      const {metricType, value} = builtIn.shares[place];
      return total + (unlisted.has(name) || metricType !== 'ULP' ? 0 : value);
    }, 0),
  };
  // Older files call some of these with the graph alone.
  const share = (op, graph) =>
    op.operators ? whole() : {...builtIn.shares[graph.operators.indexOf(op)]};
  const firstValue = (object) => Object.values(object)[0];
  const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
  const getInputName = (args, key) => {
    const holders = args.flatMap((argument) => [argument, argument.options ?? {}]);
    return holders.find((holder) => key in holder)?.[key] ?? null;
  };

  Object.assign(globalThis, {
    buildAndExecuteGraph: () => {},
    isTargetTest: () => true,
    sizeOfShape: product,
    getInputName,
    getExpectedDataTypeOfSingleOutput: (outputs) => firstValue(outputs).descriptor.dataType,
    getReducedElementCount: ({inputs, operators: [{arguments: args}]}) => {
      const {shape} = inputs[firstValue(args[0])].descriptor;
      return product(getInputName(args, 'axes')?.map((axis) => shape.at(axis)) ?? shape);
    },
    toHalf: (number) => new Uint16Array(Float16Array.of(number).buffer)[0],
    float16AsUint16ToNumber: (bits) => new Float16Array(Uint16Array.of(bits).buffer)[0],
    getZeroULPTolerance: () => ({metricType: 'ULP', value: 0}),
    getPrecisionTolerance: sum,
    getInstanceNormPrecisionTolerance: whole,
    getConv2dPrecisionTolerance: share,
    getGemmPrecisionTolerance: share,
    getMatmulPrecisionTolerance: share,
    getPoolingOperatorsPrecisionTolerance: share,
    getReductionOperatorsPrecisionTolerance: share,
    getResample2dPrecisionTolerance: share,
    getSoftmaxPrecisionTolerance: share,
  });

  return {register, list, tolerances};
})();
