const { Parser } = require('expr-eval');

exports.price = (formula, order) => Parser.evaluate(formula, order);
exports.fields = (formula) => Parser.parse(formula).variables();
