const mathjs = require('mathjs');

module.exports = function points(expression, from, to, steps) {
  const curve = mathjs.compile(expression);
  const [start, end] = [mathjs.eval(from), mathjs.eval(to)];
  const result = [];
  for (let i = 0; i <= steps; i++) {
    const x = start + ((end - start) * i) / steps;
    result.push([x, curve.eval({ x })]);
  }
  return result;
};
