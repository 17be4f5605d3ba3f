const nanoid = require('nanoid');
const { slug } = require('./slug');

exports.shorten = (url) => ({ url, slug: slug(), deleteKey: nanoid() });
