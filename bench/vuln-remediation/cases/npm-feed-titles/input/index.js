const { parseStringPromise } = require('xml2js');

exports.titles = async (xml) => {
  const { feed } = await parseStringPromise(xml);
  return (feed.entry || []).map((entry) => entry.title[0]);
};
