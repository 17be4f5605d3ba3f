const toYaml = require('js-yaml').safeDump;

exports.report = (missing) => toYaml({ missing }, { flowLevel: 1 });
