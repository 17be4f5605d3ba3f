const { safeLoad } = require('js-yaml');
const { report } = require('./lib/report');

function messages(store, locales) {
  const sources = locales.map((locale) => store.safeLoad(`${locale}.yml`)).filter(Boolean);
  return Object.assign({}, ...sources.reverse().map((source) => safeLoad(source)));
}

function untranslated(store, locale) {
  const own = messages(store, [locale]);
  return report(Object.keys(messages(store, ['en'])).filter((key) => !(key in own)));
}

module.exports = { messages, untranslated };
