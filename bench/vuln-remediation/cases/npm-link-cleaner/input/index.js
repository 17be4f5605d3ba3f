const parse = require('url-parse');

exports.clean = (link) => {
  const url = parse(link, true);
  const kept = Object.entries(url.query).filter(([key]) => !key.startsWith('utm_'));
  return url.set('query', Object.fromEntries(kept)).set('hash', '').toString();
};
