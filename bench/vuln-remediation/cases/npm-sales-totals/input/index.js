const _ = require('lodash');

exports.totals = (sales) => _.mapValues(_.groupBy(sales, 'shop'), (rows) => _.sumBy(rows, 'amount'));
