const math = require('mathjs');

exports.calculate = (formula, values) => math.eval(formula, values);

exports.priceList = (formula, quantities) => {
  const compiled = math.compile(formula);
  return quantities.map((quantity) => compiled.eval({ quantity }));
};
