const { eval: calculate } = require('mathjs');

exports.seconds = (duration) => calculate(duration).toNumber('s');
