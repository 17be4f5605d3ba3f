const semver = require('semver');

module.exports = (versions) => versions.filter((version) => semver.satisfies(version, '>=2'));
