const debug = require('debug')('jobs');
const _ = require('lodash');
const ms = require('ms');
const qs = require('qs');

exports.job = (query) => {
  const job = _.defaultsDeep(qs.parse(query), { retry: { after: '1m', times: '3' } });
  debug('parsed %o', job);
  return { wait: ms(job.retry.after), times: Number(job.retry.times) };
};
