const ini = require('ini');
const ip = require('ip');

exports.office = (text, address) => {
  const found = Object.entries(ini.parse(text)).find(([, cidr]) => ip.cidrSubnet(cidr).contains(address));
  return found ? found[0] : null;
};
