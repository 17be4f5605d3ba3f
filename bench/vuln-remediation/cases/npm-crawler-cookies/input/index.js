const { CookieJar } = require('tough-cookie');

exports.replay = (headers, from, to) => {
  const jar = new CookieJar();
  for (const header of headers) jar.setCookieSync(header, from);
  return jar.getCookieStringSync(to);
};
