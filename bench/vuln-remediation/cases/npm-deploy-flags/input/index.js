const minimist = require('minimist');

exports.options = (argv) => {
  const { _: targets, force, region } = minimist(argv, {
    boolean: ['force'],
    alias: { f: 'force' },
    default: { region: 'eu' },
  });
  return { targets, force, region };
};
