const Ajv = require('ajv');
const addKeywords = require('ajv-keywords');

const ajv = new Ajv();
addKeywords(ajv, 'range');

exports.valid = ajv.compile({
  type: 'object',
  required: ['quantity'],
  properties: { quantity: { type: 'integer', range: [1, 99] } },
});
