const { match } = require('path-to-regexp');

const ROUTES = { product: match('/products/:id{/:tab}?'), file: match('/files{/:parts}+') };

exports.route = (path) => {
  for (const [name, test] of Object.entries(ROUTES)) {
    const found = test(path);
    if (found) return { name, ...found.params };
  }
  return null;
};
