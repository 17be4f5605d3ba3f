const queryString = require('query-string');

const FORM = { arrayFormat: 'comma', parseNumbers: true };

exports.filters = (search) => ({ page: 1, ...queryString.parse(search, FORM) });
exports.link = (filters) => `?${queryString.stringify(filters, FORM)}`;
