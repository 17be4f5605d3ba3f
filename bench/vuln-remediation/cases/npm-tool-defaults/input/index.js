const fs = require('fs');
const os = require('os');
const path = require('path');
const rc = require('rc');

exports.server = (text) => {
  const config = path.join(fs.mkdtempSync(path.join(os.tmpdir(), 'tool-')), 'toolrc');
  fs.writeFileSync(config, text);
  const { host, port } = rc('tooldefaults', { server: { host: 'localhost', port: 80 } }, { config }).server;
  return `${host}:${port}`;
};
