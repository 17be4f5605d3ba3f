const set = require('lodash.set');

exports.collect = (fields) => fields.reduce((form, [name, value]) => set(form, name, value), {});
