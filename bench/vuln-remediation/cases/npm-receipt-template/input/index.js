const _ = require('toolbelt');

const line = _.template('<%- name %> x<%= count %>');

exports.lines = (items) => _.map(_.countBy(items), (count, name) => line({ name, count }));
