const marked = require('marked');

exports.render = (notes) => marked(notes, { headerIds: false }).trim();
