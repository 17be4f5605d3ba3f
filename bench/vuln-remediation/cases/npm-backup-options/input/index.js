const optimist = require('optimist');

exports.plan = (args) => {
  const { argv } = optimist(args).alias('k', 'keep').default('keep', 7).boolean('dry');
  return { keep: argv.keep, dry: argv.dry, folders: argv._ };
};
