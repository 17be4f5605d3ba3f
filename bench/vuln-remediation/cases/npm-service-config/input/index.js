const yaml = require('js-yaml');

const DEFAULTS = { port: 8080, workers: 1 };

function read(text) {
  return { ...DEFAULTS, ...yaml.safeLoad(text) };
}

function write(config) {
  return yaml.safeDump(config, { sortKeys: true });
}

module.exports = { read, write };
