const objectPath = require('object-path');

module.exports = (text, data) => text.replace(/\{(.+?)\}/g, (_, field) => objectPath.get(data, field, ''));
